"""The durable store, with the same SQL for SQLite and Postgres. Every key starts with the user.

Read a table with plain SELECTs. Write to it through its `Table`, which table.py explains.
"""
