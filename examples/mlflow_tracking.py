"""Log a run's metrics to MLflow, with no server. Usage: python mlflow_tracking.py FOLDER [STEPS]"""

import os
import sys
from pathlib import Path

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import mlflow

from spades_training import Recipe, train

folder, steps = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 2_000_000
folder.mkdir(parents=True, exist_ok=True)
mlflow.set_tracking_uri(f"sqlite:///{folder.resolve() / 'mlflow.db'}")


def log(row):
    """Send one evaluation's metrics to MLflow. `train` calls it with each row that it logs."""
    mlflow.log_metrics({name: cell for name, cell in row.items() if isinstance(cell, float)}, row["steps"])


recipe = Recipe(steps=steps, eval_every=steps // 4, ppo={"envs": 512})
with mlflow.start_run() as run:
    mlflow.log_params(recipe.ppo.model_dump())
    train(recipe, folder / run.info.run_id, callback=log)
for point in mlflow.MlflowClient().get_metric_history(run.info.run_id, "margin_per_hand"):
    print(f"{point.step:,} steps: {point.value:+.1f} points a hand")
