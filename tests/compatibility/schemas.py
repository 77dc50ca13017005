"""Every field, enumerator and method under proto/, as the protobuf compiler reads them."""
import tempfile

from build import ROOT, NotApplicable, output, sources

# Muster only reads this one, which is a part of protobuf's own descriptor.proto.
BORROWED = "schema.proto"


def scope_facts(prefix, messages, enumerations):
    for enumeration in enumerations:
        for value in enumeration.value:
            yield f"{prefix}.{enumeration.name}.{value.name}", str(value.number)
    for message in messages:
        path = f"{prefix}.{message.name}"
        for field in message.field:
            kind = field.type_name[1:] or field.Type.Name(field.type)[len("TYPE_"):].lower()
            repeated = "repeated " if field.label == field.LABEL_REPEATED else ""
            yield f"{path}.{field.name}", f"{field.number}, {repeated}{kind}"
        yield from scope_facts(path, message.nested_type, message.enum_type)


def file_facts(file):
    def side(streams, name):
        return f"{'stream ' if streams else ''}{name[1:]}"
    for service in file.service:
        for method in service.method:
            yield (f"{file.package}.{service.name}/{method.name}",
                   f"{side(method.client_streaming, method.input_type)} to "
                   f"{side(method.server_streaming, method.output_type)}")
    yield from scope_facts(file.package, file.message_type, file.enum_type)


def facts(build):
    try:
        from google.protobuf.descriptor_pb2 import FileDescriptorSet
    except ImportError:
        raise NotApplicable("this Python has no protobuf (Debian: python3-protobuf)") from None
    files = [file for file in sources("proto", suffixes=(".proto",)) if file.name != BORROWED]
    with tempfile.NamedTemporaryFile() as packed:
        output(build.path("protoc"), f"--proto_path={ROOT / 'proto'}",
               f"--descriptor_set_out={packed.name}", *files)
        compiled = FileDescriptorSet.FromString(packed.read())
    return dict(fact for file in compiled.file for fact in file_facts(file))
