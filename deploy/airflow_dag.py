"""An Airflow 3 DAG. monitor has an environment of its own, so that its libraries cannot clash with Airflow's."""

from datetime import timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

# A run reads all that is new, so missed ones need no catching up.
with DAG("monitor", schedule="0 * * * *", catchup=False, max_active_runs=1) as dag:
    BashOperator(
        task_id="run",
        bash_command="/opt/monitor/bin/monitor run -c /var/lib/monitor/monitor.yaml",
        execution_timeout=timedelta(hours=1),
    )
