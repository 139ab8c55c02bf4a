"""ONNX files, byte by byte."""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """Of a protobuf message: a number, or bytes."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def onnx_model(operator, shape, more=b""):
    """y = operator(x, w), where w is 4 x 3. `more` is added to the graph."""
    axes = b"".join(field(1, field(1 if isinstance(size, int) else 2, size)) for size in shape)
    graph = (
        field(1, field(1, "x") + field(1, "w") + field(2, "y") + field(4, operator))
        + field(5, field(1, 4) + field(1, 3) + field(2, 1) + field(8, "w") + field(9, bytes(48)))
        + field(11, field(1, "x") + field(2, field(1, field(1, 1) + field(2, axes))))
        + field(12, field(1, "y") + field(2, field(1, field(1, 1))))
    )
    return field(1, 8) + field(7, graph + more) + field(8, field(2, 17))
