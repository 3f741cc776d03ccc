"""gRPC calls with raw bytes for messages, and just enough protobuf to read an error."""

import base64

import grpc


def fields_of(message):
    """Each field's number and value."""
    at, fields = 0, []

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            at += 1
            value |= (message[at - 1] & 0x7F) << shift
            if message[at - 1] < 0x80:
                return value
            shift += 7

    while at < len(message):
        key, value = varint(), varint()
        if key & 7 == 2:
            value, at = message[at : at + value], at + value
        fields.append((key >> 3, value))
    return fields


def field(number, content):
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def framed(message, flags=0):
    return bytes([flags]) + len(message).to_bytes(4, "big") + message


def error_info(message):
    """A `google.rpc.ErrorInfo`, with its metadata beside its own two fields."""
    fields = fields_of(message)
    metadata = (dict(fields_of(entry)) for number, entry in fields if number == 3)
    own = {"info": dict(fields)[1].decode(), "domain": dict(fields)[2].decode()}
    return {**{entry[1].decode(): entry[2].decode() for entry in metadata}, **own}


def unpadded(text):
    return base64.b64decode(text + "==")


class Outcome:
    def __init__(self, message, call):
        self.message, self.code = message, call.code().name
        self.metadata = dict([*(call.initial_metadata() or ()), *(call.trailing_metadata() or ())])

    @property
    def info(self):
        status = fields_of(self.metadata["grpc-status-details-bin"])
        details = dict(dict(fields_of(each)).values() for number, each in status if number == 3)
        return error_info(details[b"type.googleapis.com/google.rpc.ErrorInfo"])


def channel_to(proxy, *options):
    return grpc.insecure_channel(
        f"127.0.0.1:{proxy.address[1]}", [("grpc.enable_http_proxy", 0), *options]
    )


def call(channel, method, message=b"", headers=None, timeout=30):
    metadata = [(name.lower(), value) for name, value in (headers or {}).items()]
    try:
        return Outcome(*channel.unary_unary(method).with_call(message, timeout, metadata))
    except grpc.RpcError as error:
        return Outcome(None, error)
