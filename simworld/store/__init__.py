"""The SQLite store: schema, migrations, writing and reading runs."""
