"""What needs the extra `understand`. Everything here runs the real models."""

import os
from importlib.util import find_spec
from pathlib import Path

# The voice runs on ONNX Runtime too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

TINY_WHISPER = "openai/whisper-tiny@169d4a4341b33bc18d8881c4b69c2e104e1cc0af"
# RapidOCR's package holds the very files that it would fetch.
TEXT_MODEL = Path(find_spec("rapidocr").origin).with_name("models")
