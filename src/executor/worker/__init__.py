"""The Python side of the executor. It is embedded in the binary and imported as `_rappmcp`."""
