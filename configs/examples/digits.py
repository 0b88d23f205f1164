"""Write digits.csv beside this file, for digits.yaml: 1,797 images of 8 × 8 pixels, each labelled odd or even.

They come with scikit-learn, and are from E. Alpaydin and C. Kaynak (1998), "Optical Recognition of Handwritten
Digits", UCI Machine Learning Repository, under CC BY 4.0.
"""

from pathlib import Path

from sklearn.datasets import load_digits

images, digit = load_digits(return_X_y=True, as_frame=True)
images.assign(label=(digit % 2).map({0: "even", 1: "odd"})).to_csv(Path(__file__).with_suffix(".csv"), index=False)
