"""sqlparse groups the tokens of queries, and lays them out."""
from importlib import import_module

from ._texts import digest, words

sqlparse = import_module("sqlparse")


def main() -> object:
    source = words()
    queries = [f"select a.{next(source)}, count(*) as n, case when b.x > {number} then 1 else 0 end from "
               f"{next(source)} a join {next(source)} b on a.id = b.id where a.y in (select y from {next(source)} "
               f"where z like 'k%') group by 1 order by n desc;" for number in range(60)]
    return digest("".join(sqlparse.format(query, reindent=True, keyword_case="upper") for query in queries))
