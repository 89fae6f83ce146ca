"""One Spark session with Delta. It runs a Python snippet for each JSON line on stdin and answers on descriptor 3."""

import glob
import json
import logging
import os
import sys
import traceback

from pyspark.sql import SparkSession
from pyspark.sql import types as T

JARS, SCRATCH = sys.argv[1:]


def start():
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": os.pathsep.join(glob.glob(os.path.join(JARS, "*.jar"))),
        "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.local.dir": SCRATCH,
        "spark.log.level": "OFF",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": os.path.join(SCRATCH, "warehouse"),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        # Iceberg would otherwise look for a Hive metastore, even to read a table by its path.
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": os.path.join(SCRATCH, "iceberg"),
        "spark.sql.catalog.default_iceberg.cache-enabled": "false",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def tagged(kind, value):
    return {"$spark": kind, "value": value}


def exact(value, kind):
    """A value as JSON that loses nothing. spark.ts reads the tags."""
    if value is None:
        return None
    if isinstance(kind, T.StructType):
        return {field.name: exact(each, field.dataType) for field, each in zip(kind.fields, value)}
    if isinstance(kind, T.ArrayType):
        return [exact(each, kind.elementType) for each in value]
    if isinstance(kind, T.MapType):
        return tagged("map", [[exact(k, kind.keyType), exact(v, kind.valueType)] for k, v in value.items()])
    if isinstance(kind, T.LongType):
        return tagged("bigint", str(value))
    if isinstance(kind, (T.FloatType, T.DoubleType)):
        return tagged("number", json.dumps(value))
    if isinstance(kind, T.DecimalType):
        return format(value, f".{kind.scale}f")
    if isinstance(kind, T.BinaryType):
        return tagged("bytes", value.hex())
    if isinstance(kind, (T.TimestampType, T.TimestampNTZType)):
        return value.isoformat(timespec="microseconds") + ("Z" if isinstance(kind, T.TimestampType) else "")
    if isinstance(kind, T.DateType):
        return value.isoformat()
    if isinstance(kind, T.VariantType):
        return value.toJson()
    return value


def rows(frame):
    schema = frame.schema
    return [exact(row, schema) for row in frame.collect()]


def main():
    # PySpark logs each failed query with its stack, and the tests fail many on purpose.
    logging.disable(logging.CRITICAL)
    spark = start()
    with os.fdopen(3, "w") as replies:
        for line in sys.stdin:
            request = json.loads(line)
            names = {"spark": spark, "rows": rows, "args": request.get("args")}
            try:
                exec(request["code"], names)
                reply = json.dumps({"result": names.get("result")})
            except Exception:
                reply = json.dumps({"error": traceback.format_exc(limit=-2)[:6000]})
            print(reply, file=replies, flush=True)
    spark.stop()


main()
