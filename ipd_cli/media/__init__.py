"""Finding, decoding and recognising photos and videos."""
