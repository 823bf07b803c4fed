"""Recognition over one stream protocol, with its LiteRT adapter. Nothing here needs Keras."""
