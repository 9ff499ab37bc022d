"""Names, groups, actions, events and interviews, and what each prompt held."""

from itertools import count, repeat
from pathlib import Path

import numpy as np
from alembic import op

from simworld.graphs.network import Network

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    db = op.get_bind()
    for statement in Path(__file__).with_suffix(".sql").read_text(encoding="utf-8").split(";\n\n"):
        db.exec_driver_sql(statement)
    driver = db.connection.driver_connection
    assert driver
    sizes = "SELECT key, (SELECT count(*) FROM personas WHERE personas.run = graphs.run) FROM graphs"
    for graph, size in driver.execute(sizes).fetchall():
        ties = driver.execute("SELECT speaker, listener FROM edges WHERE graph = ?", (graph,))
        groups = Network(size, *np.fromiter(ties, (np.int32, 2)).T).groups + 1
        driver.executemany("INSERT INTO members VALUES (?, ?, ?)", zip(repeat(graph), count(), groups.tolist()))
