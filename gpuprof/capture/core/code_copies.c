/* Copies a code object out of a running interpreter, which may free it at any moment. */
#include "code_copies.h"

#include "platform.h"
#include "records.h"

#define MAX_TEXT (1 << 20)

static Text copy_text(int kind, Py_ssize_t length, const void *from)
{
    size_t size = length * Py_MAX(kind, 1);
    Text text = {kind, length, length >= 0 && length < MAX_TEXT ? malloc(size + 1) : NULL};
    if (!text.data || !read_memory(text.data, from, size))
        text.length = 0;
    return text;
}

static Text copy_string(PyObject *string)
{
    PyASCIIObject head;
    if (!read_memory(&head, string, sizeof head) || Py_TYPE(&head) != &PyUnicode_Type ||
        !head.state.compact)
        return (Text){1};
    size_t skipped = head.state.ascii ? sizeof head : sizeof(PyCompactUnicodeObject);
    return copy_text(head.state.kind, head.length, (char *)string + skipped);
}

static Text copy_bytes(PyObject *bytes)
{
    PyVarObject head;
    if (!read_memory(&head, bytes, sizeof head) || Py_TYPE(&head) != &PyBytes_Type)
        return (Text){0};
    return copy_text(0, head.ob_size, ((PyBytesObject *)bytes)->ob_sval);
}

/* A freed object keeps its type and its pointers, so it can be told only by its reference count,
 * which the allocator overwrites with NULL or with a pointer to the next free block. */
bool code_read_head(PyCodeObject *head, const PyCodeObject *address)
{
    if (!read_memory(head, address, offsetof(PyCodeObject, co_code_adaptive)))
        return false;
    uint64_t count = 0; /* from 3.14, with flags in its top 16 bits */
    memcpy(&count, head, sizeof(size_t));
    bool is_freed = !count || (count >> 32 && !(count >> 48));
    return !is_freed && Py_TYPE(head) == &PyCode_Type;
}

bool code_matches(const Code *known, const PyCodeObject *head)
{
    return known->file_at == head->co_filename && known->table_at == head->co_linetable &&
           known->first_line == head->co_firstlineno;
}

bool code_copy(Code *copy, const PyCodeObject *address, const PyCodeObject *head)
{
    *copy = (Code){
        head->co_filename,              head->co_linetable,
        head->co_firstlineno,           copy_string(head->co_filename),
        copy_string(head->co_qualname), copy_bytes(head->co_linetable),
    };
    /* The copies can be trusted only if the code object is still there after they were made. */
    PyCodeObject after;
    if (code_read_head(&after, address) && code_matches(copy, &after))
        return true;
    free(copy->file.data);
    free(copy->name.data);
    free(copy->line_table.data);
    return false;
}

static PyObject *take_text(Text text)
{
    PyObject *object = text.kind ? PyUnicode_FromKindAndData(text.kind, text.data, text.length)
                                 : PyBytes_FromStringAndSize(text.data, text.length);
    free(text.data);
    if (!object) { /* it was being freed while it was copied */
        PyErr_Clear();
        return text.kind ? PyUnicode_FromString("") : PyBytes_FromString("");
    }
    return object;
}

PyObject *code_take(Code *copy)
{
    return record_new(CODE_RECORD, "NNiN", take_text(copy->file), take_text(copy->name),
                      copy->first_line, take_text(copy->line_table));
}
