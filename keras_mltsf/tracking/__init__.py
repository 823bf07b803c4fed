"""Finding a signer's body and hands in video, on LiteRT and OpenCV alone."""
