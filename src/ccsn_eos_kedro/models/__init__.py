"""The scikit-learn estimators that this project adds."""
