/* Keeps, for the host and for the device, how much memory each line holds now, and how much it held
 * at the peak. Nothing here calls Python code, since it runs inside allocators. */
#include "core.h"
#include "frames.h"

/* A new holding has 0 as the number of its saved peak, so real peaks count from 1. */
Ledger host_ledger = {.peak_number = 1}, device_ledger = {.peak_number = 1};

/* ---- who is allocating ---- */

/* The code object is not kept, because releasing it could run Python inside the allocator. */
typedef struct {
    PyObject *file, *function;
    int line;
} Place;

#define MAX_PLACES 4096

static Place places[MAX_PLACES]; /* the lines that have allocated outside any op */
static int n_places;
static Map place_numbers; /* by the address of the instruction */

static bool find_place(PyCodeObject *code, int offset, void *holder)
{
    if (!is_known_users_code(code))
        return true;
    void *instruction = code->co_code_adaptive + offset;
    MapEntry *known = map_find(&place_numbers, instruction);
    if (known)
        *(int *)holder = (int)known->value;
    else if (n_places < MAX_PLACES && map_set(&place_numbers, instruction, 2 * n_places + 2)) {
        *(int *)holder = 2 * n_places + 2;
        places[n_places++] = (Place){Py_NewRef(code->co_filename), Py_NewRef(code->co_qualname),
                                     Py_MAX(PyCode_Addr2Line(code, offset), 0)};
    }
    return false;
}

NOINLINE int holder_on_stack(void)
{
    static unsigned numbered_in;
    if (numbered_in != code_generation) /* other code may have those addresses now */
        map_clear(&place_numbers);
    numbered_in = code_generation;
    int holder = NO_HOLDER;
    visit_stack(find_place, &holder);
    return holder;
}

static PyObject *describe_holder(int holder)
{
    if (holder == NO_HOLDER)
        Py_RETURN_NONE;
    if (is_site_holder(holder))
        return PyLong_FromLong(site_of_holder(holder));
    const Place *place = &places[holder / 2 - 1];
    return Py_BuildValue("OiO", place->file, place->line, place->function);
}

/* ---- the rare events; ledger.h has the frequent ones ---- */

bool ledger_make_room(Ledger *ledger, int holder)
{
    int count = Py_MAX(2 * holder, 256);
    Holding *grown = table_grow(ledger->holdings, ledger->n_holdings * sizeof *grown,
                                count * sizeof *grown);
    if (grown)
        ledger->holdings = grown, ledger->n_holdings = count;
    return grown != NULL;
}

/* Comes before a holding's first change since the peak. A drain starts a new peak, so it also
 * comes before the first change since a drain. */
void ledger_save_holding(Ledger *ledger, int holder)
{
    Holding *holding = &ledger->holdings[holder];
    holding->saved_for_peak = ledger->peak_number;
    holding->at_peak = holding->now;
    if (!holding->has_changed) {
        holding->has_changed = true;
        holding->next_changed = ledger->last_changed;
        ledger->last_changed = holder;
        ledger->n_changed++;
    }
}

void ledger_note_failure(Ledger *ledger, int holder)
{
    ledger->has_failed = true;
    ledger->failed_holder = holder;
}

/* ---- handing the figures to Python ---- */

static PyObject *take_change(Ledger *ledger, int holder)
{
    Holding *holding = &ledger->holdings[holder];
    Amount before = holding->at_drain, now = holding->now;
    Amount at_peak = holding->saved_for_peak == ledger->peak_number ? holding->at_peak : now;
    holding->at_drain = now;
    holding->has_changed = false;
    return record_new(HOLDING_CHANGE_RECORD, "NLLLLLL", describe_holder(holder),
                      (long long)(now.bytes - before.bytes),
                      (long long)(now.blocks - before.blocks),
                      (long long)(at_peak.bytes - before.bytes),
                      (long long)(at_peak.blocks - before.blocks),
                      (long long)holding->first_allocation, (long long)holding->last_growth);
}

PyObject *ledger_drain(Ledger *ledger)
{
    PyObject *changes = PyList_New(0);
    for (; ledger->n_changed; ledger->n_changed--) {
        list_append(&changes, take_change(ledger, ledger->last_changed));
        ledger->last_changed = ledger->holdings[ledger->last_changed].next_changed;
    }
    PyObject *failures = ledger->has_failed
                             ? Py_BuildValue("[N]", describe_holder(ledger->failed_holder))
                             : PyList_New(0);
    PyObject *drained =
        record_new(LEDGER_RECORD, "NLN", changes, (long long)ledger->allocations, failures);
    ledger->has_failed = false;
    ledger->peak_number++; /* until there is a higher one, the peak is what is held now */
    return drained;
}

static void ledger_clear(Ledger *ledger)
{
    map_clear(&ledger->blocks);
    table_free(ledger->holdings, ledger->n_holdings * sizeof *ledger->holdings);
    *ledger = (Ledger){.peak_number = 1};
}

void holders_clear(void)
{
    ledger_clear(&host_ledger);
    ledger_clear(&device_ledger);
    map_clear(&place_numbers);
    while (n_places) {
        Place *place = &places[--n_places];
        Py_DECREF(place->file);
        Py_DECREF(place->function);
    }
}
