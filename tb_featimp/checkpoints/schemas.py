"""Makes protocol buffer classes from a short list of fields, so that a format's own package is not needed.

Each set lives in a descriptor pool of its own, so it cannot collide with that package's or TensorBoard's.
"""

from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Schema: TypeAlias = dict[str, dict[str, tuple[int, str | list[str]]]]
"""{message: {field: (number, type)}}, where a type in a list is repeated."""


def message_classes(schema: Schema) -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="tb_featimp/checkpoint.proto", package="tb_featimp")
    for name, fields in schema.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if isinstance(kind, list) else field.LABEL_OPTIONAL
            type_name = kind[0] if isinstance(kind, list) else kind
            if type_name in schema:
                field.type, field.type_name = field.TYPE_MESSAGE, f".tb_featimp.{type_name}"
            else:
                field.type = getattr(field, f"TYPE_{type_name.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"tb_featimp.{name}"))
        for name in schema
    }
