"""What a failing disk does to a database's file."""


def spoiled(data, chance, page_bytes):
    data = bytearray(data)
    page = chance.randrange(len(data) // page_bytes) * page_bytes
    match chance.choice(["byte", "byte", "byte", "sector", "page", "cut"]):
        case "byte":
            used = [place for place in range(page, page + page_bytes) if data[place]]
            place = chance.choice(used or [page])
            data[place] ^= 1 << chance.randrange(8)
        case "sector":
            start = page + 512 * chance.choice([0, page_bytes // 512 - 1])  # the rest may be empty
            data[start : start + 512] = chance.randbytes(512)
        case "page":
            data[page : page + page_bytes] = bytes(page_bytes)
        case "cut":
            del data[page + chance.randrange(page_bytes) :]
    return data
