"""From an ordinary table to a saved, certified model, and back from the model to its certificates."""

from riskcert.autofit.options import FitOptions
from riskcert.autofit.prediction import predict_table
from riskcert.autofit.table_model import TableModel
from riskcert.autofit.training import fit_table
from riskcert.autofit.verifying import model_problems

__all__ = ["FitOptions", "TableModel", "fit_table", "model_problems", "predict_table"]
