from sqlalchemy import NullPool, create_engine

from afterwit.store.database import psycopg_url


def connect(url):
    return create_engine(psycopg_url(url), poolclass=NullPool, isolation_level="AUTOCOMMIT").connect()
