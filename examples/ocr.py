"""A program that never mentions ONNX Runtime. It needs `pip install rapidocr-onnxruntime`.

ortview run -o ocr -- python examples/ocr.py
"""

import cv2
import numpy as np
from rapidocr_onnxruntime import RapidOCR

page = np.full((600, 900, 3), 255, np.uint8)
for line in range(5):
    place = (30, 80 + 100 * line)
    cv2.putText(
        page, f"Line {line}: the quick brown fox", place, cv2.FONT_HERSHEY_SIMPLEX, 1.2, 0, 2
    )

engine = RapidOCR()
for _ in range(6):
    found, _ = engine(page)
print(found[0][1])
