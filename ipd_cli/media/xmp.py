"""Reading properties from an XMP packet, and writing a new one."""

import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
}
for prefix, address in NAMESPACES.items():
    ET.register_namespace(prefix, address)


class Translatable(str):
    """Text that XMP holds as a list of languages."""


# A mapping is a structure, and a list a bag.
type Value = str | float | Mapping[str, Value] | list[Value]


def _qualified(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def properties(packet: bytes, names: Sequence[str]) -> Iterator[tuple[str, ET.Element]]:
    """Those of the photo itself, not of its parts or history. A damaged packet has none."""
    with suppress(ET.ParseError, ValueError, LookupError):
        root = ET.fromstring(b"<packet>%b</packet>" % _without_declaration(packet))
        for description in root.iterfind(".//rdf:RDF/rdf:Description", NAMESPACES):
            for name in names:
                if (found := description.find(name, NAMESPACES)) is not None:
                    yield name, found
                elif text := description.get(_qualified(name)):
                    yield name, element(name, text)


def _without_declaration(packet: bytes) -> bytes:
    packet = packet.strip(b"\0 \r\n").removeprefix(b"\xef\xbb\xbf")
    return packet.partition(b"?>")[2] if packet.startswith(b"<?xml") else packet


def element(name: str, value: Value) -> ET.Element:
    node = ET.Element(_qualified(name))
    if isinstance(value, Mapping):
        node.set(_qualified("rdf:parseType"), "Resource")
        node.extend(element(field, inner) for field, inner in value.items())
    elif isinstance(value, list):
        ET.SubElement(node, _qualified("rdf:Bag")).extend([element("rdf:li", one) for one in value])
    elif isinstance(value, Translatable):
        ET.SubElement(node, _qualified("rdf:Alt")).append(item := element("rdf:li", str(value)))
        item.set("{http://www.w3.org/XML/1998/namespace}lang", "x-default")
    else:
        node.text = str(value)
    return node


def as_packet(elements: Sequence[ET.Element]) -> bytes:
    root = ET.Element(_qualified("x:xmpmeta"))
    about = {_qualified("rdf:about"): ""}
    graph = ET.SubElement(root, _qualified("rdf:RDF"))
    ET.SubElement(graph, _qualified("rdf:Description"), about).extend(elements)
    ET.indent(root, " ")
    start = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    return f'{start}\n{ET.tostring(root, "unicode")}\n<?xpacket end="w"?>\n'.encode()
