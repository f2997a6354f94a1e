"""The database that scripts read: SQLite, on a connection that stays on its own thread."""

import contextlib
import sqlite3
from collections.abc import AsyncIterator

import wakeful

PRICES = {"apple": 40, "bread": 250, "cheese": 725, "tea": 310}
ROWS_AT_ONCE = 64


def connect() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    connection.execute("create table items (name text primary key, price integer)")
    connection.executemany("insert into items values (?, ?)", PRICES.items())
    return connection


class Catalog:
    """Scripts call its methods as `require("service").price_of(item)` and so on."""

    def __init__(self, database: wakeful.Local[sqlite3.Connection]) -> None:
        self.database = database
        self.open_cursors = 0

    async def price_of(self, item: str) -> int | None:
        query = "select price from items where name = ?"
        row = await self.database.call(lambda db: db.execute(query, [item]).fetchone())
        return None if row is None else int(row["price"])

    async def items(self) -> AsyncIterator[sqlite3.Row]:
        """Streams the rows, cheapest first. A script that leaves its loop closes the cursor."""
        cursor = await self.database.call(lambda db: db.execute("select * from items order by 2"))
        self.open_cursors += 1
        try:
            while rows := await self.database.call(lambda _: cursor.fetchmany(ROWS_AT_ONCE)):
                for row in rows:
                    yield row
        finally:
            await self.database.call(lambda _: cursor.close())
            self.open_cursors -= 1


@contextlib.asynccontextmanager
async def open_catalog() -> AsyncIterator[Catalog]:
    async with wakeful.LocalPool(1) as pool:
        yield Catalog(await pool.bind(connect, sqlite3.Connection.close))
