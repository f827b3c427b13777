"""Functions for a patch that hold dicts and strings as lists and numbers."""

AROUND = '''
class Words:
    """Gives each string a number. That of a short one is made of its characters."""

    numbers, texts = {}, {}

    @classmethod
    def number(cls, text):
        if (number := cls.numbers.get(text)) is None:
            $require("\\0" not in text)
            if len(text) == 1:
                number = ord(text)
            elif len(text) <= 8 and text.isascii():
                number = -sum(ord(x) << 7 * i for i, x in enumerate(text + "\\1"))
            else:
                number = 0x110000 + len(cls.texts)
            cls.numbers[text], cls.texts[number] = number, str(text)
        return number

    @classmethod
    def text(cls, number):
        if number >= 0:
            return cls.texts.get(number) or chr(number)
        return "".join(chr(-number >> i & 127) for i in range(0, number.bit_length() - 1, 7))

def code_points(text):
    """Return a string's characters as numbers, which compiled code reads much faster."""
    return $np.frombuffer(text.encode("utf-32-le"), $np.int32).astype($np.int64)

def all_of_type(kind, values):
    """Raise unless a list holds only values of one exact type."""
    $require(set(map(type, values)) <= {kind})
    return values

def words_as_array(words):
    """Copy a list of strings into an array of their numbers."""
    return $np.array(list(map($Words.number, $all_of_type(str, words))), $np.int64)

def column_of(rows, length, index):
    """Return one item of each of some tuples."""
    $require(set(map(len, $all_of_type(tuple, rows))) <= {length})
    return [row[index] for row in rows]

def flattened(kind, rows):
    """Return the items of all the rows in one list."""
    return [each for row in $all_of_type(kind, rows) for each in row]

def ends_of(rows):
    """Return where each row ends, among the items of all of them."""
    return $np.cumsum([0, *map(len, rows)])
'''

COMPILED = '''
def digits_of(word):
    """Return a short word's characters as the digits of a number, after a leading 1."""
    return -word if word < 0 else 128 + $within(word, 1, 127)

def joined_words(a, b):
    """Return the number of the string a + b, or raise if that is too long."""
    if a == -1 or b == -1:
        return a if b == -1 else b
    first, second, size = $digits_of(a), $digits_of(b), 1
    while first // 128 >= size:
        size *= 128
    return -(first - size + $within(second, 1, 2**57 // size) * size)

def word_of(characters):
    """Return the number of a string that is spelt out, or raise if it is too long."""
    if $within(len(characters), 0, 8) == 1:
        return characters[0]
    digits = 1
    for i in range(len(characters) - 1, -1, -1):
        digits = 128 * digits + $within(characters[i], 1, 127)
    return -digits

def list_of_rows(items, ends):
    """Return the rows whose items were copied into one list or array."""
    return [items[ends[i] : ends[i + 1]] for i in range(len(ends) - 1)]

def table_of(keys, values):
    """Return the dict that was copied into two lists."""
    size = 8
    while size < 4 * len(keys):
        size *= 2
    table = keys, values, [-1] * size
    for position, key in enumerate(keys):
        table[2][~$position_of(table, key)] = position
    return table

def with_entries(table, pairs):
    """Do what table.update(pairs) would, and return the dict."""
    for key, value in pairs:
        $set_entry(table, key, value)
    return table

def entries(table):
    """Return list(table.items())."""
    return list(zip(table[0], table[1]))

def counted(table, keys):
    """Return Counter(keys), given an empty dict."""
    for key in keys:
        $set_entry(table, key, $entry_or(table, key, 0) + 1)
    return table

def most_common(table, count):
    """Return table.most_common(count) for a Counter."""
    return $in_key_order($entries(table), table[1], True)[: $within(count, 0, $np.inf)]

def position_of(table, key):
    """Return which of a dict's keys this is. If it is none, return ~slot for its free slot."""
    slot = (hash(key) * 2654435761 >> 16) & (len(table[2]) - 1)
    position = table[2][slot]
    while position >= 0 and table[0][position] != key:
        slot = (slot + 1) & (len(table[2]) - 1)
        position = table[2][slot]
    return position if position >= 0 else ~slot

def entry(table, key):
    """Return table[key], for a dict that is held as its keys, its values and a hash table."""
    return table[1][$within($position_of(table, key), 0, $np.inf)]

def entry_or(table, key, default):
    """Return table.get(key, default)."""
    position = $position_of(table, key)
    return table[1][position] if position >= 0 else default

def entry_or_new(table, key, default):
    """Return table.setdefault(key, default)."""
    position = $position_of(table, key)
    if position < 0:
        $add_entry(table, key, default)
    return table[1][max(position, -1)]

def set_entry(table, key, value):
    """Do what table[key] = value would."""
    position = $position_of(table, key)
    if position >= 0:
        table[1][position] = value
    else:
        $add_entry(table, key, value)

def add_entry(table, key, value):
    """Do what table[key] = value would, or raise if the key is not new."""
    keys, values, slots = table
    slots[$within(~$position_of(table, key), 0, $np.inf)] = len(keys)
    keys.append(key)
    values.append(value)
    if 2 * len(keys) > len(slots):
        slots.clear()
        slots.extend($table_of(keys, values)[2])

def has_text(word):
    """Return bool(word), for a word's number or None."""
    return word is not None and word != -1

def place_among(values, x, is_after):
    """Return bisect.bisect_right(values, x) or bisect.bisect_left(values, x)."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        is_above = not x < values[middle] if is_after else values[middle] < x
        low, high = (middle + 1, high) if is_above else (low, middle)
    return low
'''
