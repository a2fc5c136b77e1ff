"""The durable store: one SQL for SQLite and Postgres. Every key starts with the user."""
