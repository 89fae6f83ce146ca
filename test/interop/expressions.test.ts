import { inspect, isDeepStrictEqual } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FUNCTIONS } from "../../lib/delta/engine/spark/functions/catalog.ts";
import { type Typed, translate } from "../../lib/delta/engine/spark/translate.ts";
import { parseExpression, parseType } from "../../lib/delta/expression/parse.ts";
import { field, struct, typeName } from "../../lib/delta/protocol/types.ts";
import { openEvaluator } from "../delta/engine/spark/evaluate.ts";
import { spark } from "./peers/spark.ts";

const lines = (strings) =>
  strings.raw[0]
    .replaceAll("\\`", "`")
    .split(/\n| ¦ /)
    .map((each) => each.trim())
    .filter(Boolean);

/** Each column's values, which repeat to fill the rows. The last row is all null. */
const COLUMNS = {
  "y tinyint": lines`0 ¦ 1 ¦ -1 ¦ 127 ¦ -128 ¦ 7`,
  "h smallint": lines`3 ¦ -32768 ¦ 32767 ¦ 0 ¦ 250`,
  "i int": lines`7 ¦ -7 ¦ 0 ¦ 2147483647 ¦ -2147483648 ¦ 15 ¦ 16777217 ¦ 25`,
  "n int": lines`2 ¦ 0 ¦ -2 ¦ 1 ¦ -1 ¦ 5 ¦ -9 ¦ NULL ¦ 3`,
  "l bigint": lines`9007199254740993 ¦ -1 ¦ 9223372036854775807 ¦ -9223372036854775808 ¦ 0 ¦ 1700000000 ¦ 42`,
  "f float": lines`1.1 ¦ 'NaN' ¦ -2.5 ¦ 16777216 ¦ '-Infinity' ¦ 0.001 ¦ 3.4e38 ¦ 0`,
  "d double": lines`7.9 ¦ -7.9 ¦ 'NaN' ¦ 'Infinity' ¦ '-0.0' ¦ 1.005 ¦ 1e10 ¦ 2.5 ¦ 1e-300 ¦ 0.00012 ¦ 1.5e300 ¦ 12345678.9`,
  "m decimal(10,2)": lines`1.25 ¦ -1.25 ¦ 0 ¦ 99999999.99 ¦ 0.05 ¦ 128 ¦ -7.99`,
  "w decimal(38,18)": lines`1.000000000000000001 ¦ -123456789.123456789123456789 ¦ 0.5 ¦ 3 ¦ 0.0000005 ¦ 98765432109876.5`,
  "g decimal(38,0)": lines`2 ¦ 12345678901234567890123456789 ¦ -1 ¦ 0 ¦ 9007199254740993`,
  "b boolean": lines`true ¦ false ¦ NULL`,
  "s string": lines`'Hello World' ¦ '' ¦ '  pad  ' ¦ 'a,b,,c' ¦ 'Straße é😀' ¦ '50%_x' ¦ 'it\'s' ¦ 'a\\b\nc' ¦ '\uFFFD' ¦ 'aaa' ¦ '😀'`,
  "num string": lines`'7' ¦ ' -12 ' ¦ '1.6' ¦ '1e2' ¦ '0x1F' ¦ '1_000' ¦ '' ¦ '+.555' ¦ 'NaN' ¦ '-inf' ¦ '3000000000' ¦ 'yes' ¦ '1d' ¦ '0'`,
  "txt string": lines`'2024-02-29' ¦ '2023-02-29' ¦ '2024-1-5' ¦ '2024' ¦ '2024-03-10 01:02:03' ¦ '2024-03-10T23:02:03.1234567-05:00'
    ' 2024-03-10 1:2 ' ¦ '2024/03/10' ¦ '2024-03-10 24:00:00' ¦ '2024-07-01 12:00:00 Europe/Paris' ¦ '2024-03-10T01:02:03Z' ¦ 'epoch' ¦ '24-03-10' ¦ '2024-03-10 07'`,
  "dt date": lines`'2024-01-31' ¦ '2024-02-29' ¦ '1969-12-31' ¦ '2021-01-03' ¦ '1500-06-15' ¦ '2024-12-30' ¦ '2023-03-31'`,
  "ts timestamp": lines`'2024-01-31 13:45:06.123456' ¦ '1969-12-31 23:59:59.5' ¦ '2024-02-29 00:00:00' ¦ '2020-11-01 01:30:00' ¦ '2020-03-08 02:30:00' ¦ '2023-12-31 23:59:59.999999'`,
  "ntz timestamp_ntz": lines`'2024-01-31 13:45:06.123456' ¦ '1960-05-05 05:05:05.05' ¦ '2024-02-29 00:00:00' ¦ '2024-03-31 00:00:01'`,
  "bin binary": lines`X'6162' ¦ X'' ¦ X'C3A9'`,
  "a array<int>": lines`array(3, 1, 2) ¦ array() ¦ array(1, NULL) ¦ array(7)`,
  "words array<string>": lines`array('x', NULL, '', 'y') ¦ array() ¦ array('é')`,
  "kv map<string,int>": lines`map('a', 1, 'b', NULL) ¦ map() ¦ map('z', 26)`,
  "st struct<x:int,Y:struct<z:string>>": lines`struct(1, struct('p')) ¦ struct(NULL, NULL) ¦ struct(7, struct(NULL))`,
  "items array<struct<id:int>>": lines`array(struct(1), NULL, struct(2)) ¦ array()`,
};
const ROWS = 15;

const EXPRESSIONS = {
  "columns and literals": lines`
    y ¦ h ¦ i ¦ l ¦ f ¦ d ¦ m ¦ w ¦ g ¦ b ¦ s ¦ dt ¦ ts ¦ ntz ¦ bin ¦ a ¦ kv ¦ st ¦ \`I\` ¦ t.i ¦ T.st.y.Z
    1 ¦ -2147483648 ¦ 2147483648 ¦ 9223372036854775808 ¦ 1Y ¦ 1S ¦ 1L ¦ 1.5F ¦ 1D ¦ 1e3 ¦ 1.50 ¦ 0.05 ¦ .5 ¦ 1. ¦ 0.0 ¦ 12BD ¦ 1.5e2BD
    128Y ¦ NULL ¦ TRUE ¦ "double" ¦ 'a' 'b' ¦ 'it''s' ¦ 'a\tb\u00e9\101\q\%' ¦ r'a\b' ¦ X'0aF' ¦ 1 /* one */ + 2
    DATE '2024-2-9' ¦ DATE '2023-02-29' ¦ TIMESTAMP '2024-01-01 10:00:00+02:00' ¦ TIMESTAMP '2024-07-01 10:00:00 Asia/Tokyo'
    TIMESTAMP_NTZ '2024-01-01 10:00:00.000001' ¦ TIMESTAMP '2024-01-01' ¦ nope ¦ st.nope`,
  arithmetic: lines`
    i + n ¦ i - n ¦ i * n ¦ i / n ¦ i % n ¦ i div n ¦ y + y ¦ y + 1 ¦ y * h ¦ l + i ¦ l * 2 ¦ l div n ¦ l % n ¦ i % -1 ¦ l / 3 ¦ y div y
    -i ¦ -y ¦ -d ¦ -m ¦ +i ¦ - -1 ¦ 1 + 2 * 3 - 4 ¦ 7 / 2 ¦ i / 0 ¦ NULL + 1 ¦ NULL + NULL ¦ m + NULL ¦ NULL / 0 ¦ b + 1 ¦ d div 2
    f + f ¦ f + i ¦ f * d ¦ f / f ¦ f + m ¦ d / n ¦ d % 2 ¦ d % n ¦ 1 / d ¦ f % f ¦ num + 1 ¦ num * 1.5 ¦ num / 2 ¦ 10 / num ¦ num + num ¦ -num
    m + m ¦ m - 1 ¦ m + i ¦ m + l ¦ m * m ¦ m * 100 ¦ m * i ¦ m * 1.075 ¦ m / 3 ¦ 1 / m ¦ m / n ¦ m / m ¦ m % 0.3 ¦ m % n ¦ m div 0.3 ¦ m + 1Y
    w + m ¦ w - w ¦ w * w ¦ w * m ¦ w * 2 ¦ w / m ¦ m / w ¦ w / w ¦ w / 7 ¦ w % m ¦ g + 1 ¦ g * 10 ¦ g / 3 ¦ g + m ¦ g div 12345678901 ¦ 1.0 / 3 ¦ 2.00 / 3.0
    i & n ¦ i | l ¦ y ^ h ¦ ~i ¦ i << n ¦ l << 3 ¦ i >> n ¦ shiftleft(y, 33) ¦ shiftright(l, 65) ¦ 1 | 2 & 3 ^ 4 ¦ d & 1`,
  comparison: lines`
    i = n ¦ i == 7 ¦ i <> 7 ¦ i != n ¦ i < l ¦ i <=> n ¦ n <=> NULL ¦ i = NULL ¦ d = d ¦ d > 1e308 ¦ d = 0 ¦ f = 1.1 ¦ f = 1.1F ¦ f < d ¦ f = i
    l = 9007199254740992D ¦ l > 9007199254740992.5 ¦ m = 1.25 ¦ m < w ¦ g = 1.5 ¦ g > w ¦ w = 1 ¦ m = '1.25' ¦ i = '7' ¦ coalesce(i, 0) = '7.0' ¦ num = 7 ¦ num > 1.5
    s < 'a' ¦ s > '\uFFFD' ¦ s = 'hello world' ¦ b = 'true' ¦ b = 1 ¦ b < true ¦ bin = 'ab' ¦ bin < X'C0' ¦ dt = 1
    dt = '2024-01-31' ¦ dt = '2024-01-31 10:00:00' ¦ dt < ts ¦ dt = ntz ¦ ts = ntz ¦ ts > '2024-01-31' ¦ ntz = '2024-02-29T00:00:00+05:00' ¦ txt > dt
    a = array(1, NULL) ¦ a <=> a ¦ st = st ¦ kv = kv ¦ a = array(7L)
    i IN (7, 15) ¦ i NOT IN (7, NULL) ¦ i IN (n, 7.0) ¦ i IN ('7', '0') ¦ s IN ('', 'aaa') ¦ dt IN ('2024-01-31', DATE '2024-02-29') ¦ d IN (double('NaN'), 0) ¦ i IN (dt)
    i BETWEEN n AND 15 ¦ i NOT BETWEEN -7 AND 7 ¦ dt BETWEEN '2024-01-01' AND ts ¦ m BETWEEN 0 AND 1.25
    n IS NULL ¦ st IS NOT NULL ¦ b IS TRUE ¦ b IS NOT FALSE ¦ b IS UNKNOWN ¦ i IS DISTINCT FROM n ¦ n IS NOT DISTINCT FROM NULL`,
  logic: lines`
    b AND n > 0 ¦ b OR n > 0 ¦ NOT b ¦ !b ¦ NOT i = 7 AND b OR n IS NULL ¦ b AND NULL ¦ i AND b ¦ NOT 'true'
    n != 0 AND 10 / n > 2 ¦ n = 0 OR b OR 10 % n = 0 ¦ num RLIKE '^[0-9]$' AND int(num) > 1 ¦ i < 100 AND i + 1 > 0 ¦ i > 100 OR i < -100 OR i * 2 > 0
    CASE WHEN n = 0 THEN NULL ELSE i / n END ¦ CASE WHEN b THEN i WHEN n > 0 THEN m END ¦ CASE n WHEN 1 THEN 'one' WHEN 2.0 THEN 'two' ELSE s END
    CASE WHEN b THEN 1 ELSE num END ¦ CASE WHEN b THEN dt ELSE ts END ¦ CASE WHEN i THEN 1 END ¦ CASE WHEN b THEN 1 ELSE dt END ¦ CASE WHEN i = 12345 THEN 1 / 0 END
    coalesce(n, l) ¦ coalesce(NULL, m, w) ¦ coalesce(f, i) ¦ coalesce(g, w) ¦ coalesce(a, array(1.5)) ¦ coalesce(1, int(s)) ¦ nvl(n, 0) ¦ ifnull(s, 'x') ¦ nvl2(n, 1, 2.5)
    nullif(i, 7) ¦ nullif(m, 0) ¦ if(b, y, h) ¦ isnull(n) ¦ isnotnull(n) ¦ equal_null(n, i) ¦ greatest(i, n, 3) ¦ least(d, f) ¦ greatest(s, 'b') ¦ least(dt, ts) ¦ greatest(i, num)`,
  casts: lines`
    CAST(d AS INT) ¦ CAST(d AS BIGINT) ¦ CAST(f AS SMALLINT) ¦ CAST(m AS TINYINT) ¦ CAST(l AS INT) ¦ CAST(g AS BIGINT) ¦ CAST(w AS INT) ¦ CAST(b AS INT) ¦ y::bigint
    TRY_CAST(d AS DECIMAL(12,2)) ¦ TRY_CAST(f AS DECIMAL(20,10)) ¦ CAST(1e10 AS DECIMAL(12,2)) ¦ CAST(m AS DECIMAL(3,1)) ¦ CAST(i AS DECIMAL(4,2)) ¦ CAST(w AS DECIMAL(20,6)) ¦ CAST(b AS DECIMAL) ¦ CAST(l AS DECIMAL(19))
    CAST(d AS FLOAT) ¦ CAST(f AS DOUBLE) ¦ CAST(w AS DOUBLE) ¦ CAST(m AS FLOAT) ¦ CAST(g AS DOUBLE) ¦ CAST(l AS FLOAT) ¦ CAST(d AS BOOLEAN) ¦ CAST(m AS BOOLEAN)
    CAST(num AS INT) ¦ CAST(num AS BIGINT) ¦ CAST(num AS DOUBLE) ¦ CAST(num AS FLOAT) ¦ CAST(num AS DECIMAL(5,2)) ¦ CAST(num AS BOOLEAN) ¦ CAST(s AS BINARY)
    CAST(txt AS DATE) ¦ CAST(txt AS TIMESTAMP) ¦ CAST(txt AS TIMESTAMP_NTZ) ¦ TRY_CAST(txt AS DATE) ¦ TRY_CAST(num AS INT) ¦ TRY_CAST(d AS INT) ¦ TRY_CAST(l AS TINYINT)
    CAST(d AS STRING) ¦ CAST(f AS STRING) ¦ CAST(m AS STRING) ¦ CAST(w AS STRING) ¦ CAST(-0.05 AS STRING) ¦ CAST(l AS STRING) ¦ CAST(b AS STRING) ¦ CAST(bin AS STRING)
    CAST(dt AS STRING) ¦ CAST(ts AS STRING) ¦ CAST(ntz AS STRING) ¦ CAST(a AS STRING) ¦ CAST(kv AS STRING) ¦ CAST(st AS STRING) ¦ CAST(items AS STRING)
    CAST(ts AS DATE) ¦ CAST(dt AS TIMESTAMP) ¦ CAST(ts AS TIMESTAMP_NTZ) ¦ CAST(ntz AS TIMESTAMP) ¦ CAST(ts AS BIGINT) ¦ CAST(ts AS DOUBLE) ¦ CAST(ts AS DECIMAL(16,3))
    CAST(i AS TIMESTAMP) ¦ CAST(m AS TIMESTAMP) ¦ CAST(1.5D AS TIMESTAMP) ¦ CAST(dt AS INT) ¦ CAST(i AS DATE) ¦ CAST(ntz AS BIGINT) ¦ CAST(i AS BINARY) ¦ CAST(a AS INT)
    CAST(a AS ARRAY<STRING>) ¦ CAST(words AS ARRAY<INT>) ¦ TRY_CAST(words AS ARRAY<INT>) ¦ CAST(kv AS MAP<STRING,DOUBLE>) ¦ CAST(st AS STRUCT<p:STRING,q:STRUCT<r:STRING>>) ¦ CAST(NULL AS DATE)
    string(i) ¦ boolean(i) ¦ tinyint(i) ¦ smallint(i) ¦ bigint(m) ¦ float(i) ¦ decimal(m) ¦ binary(s) ¦ date(ts) ¦ timestamp(dt)
    hex(i) ¦ hex(s) ¦ hex(bin) ¦ unhex(num) ¦ base64(bin) ¦ base64(repeat(s, 12)) ¦ unbase64('YWI=') ¦ md5(s) ¦ sha1(s) ¦ sha2(s, 256) ¦ length(uuid())
    CAST(parse_json('{"a": [1, "x"]}') AS STRING) ¦ CAST(CAST(i AS VARIANT) AS STRING) ¦ get_json_object('{"a": [1, {"b": "x"}]}', '$.a[1].b') ¦ get_json_object('{"a": [1, 2]}', '$.a') ¦ get_json_object(s, '$.a')`,
  strings: lines`
    s || num ¦ s || i || d ¦ 1 || 2 ¦ concat(s, NULL) ¦ concat(dt, '/', m) ¦ concat(bin, bin) ¦ concat(a, array(1L)) ¦ concat_ws('-', s, NULL, n) ¦ concat_ws(s, words, 'z') ¦ concat_ws(NULL, s)
    length(s) ¦ length(bin) ¦ length(i) ¦ octet_length(s) ¦ upper(s) ¦ lower(s) ¦ initcap(s) ¦ reverse(s) ¦ reverse(a) ¦ repeat(s, n) ¦ ascii(s) ¦ chr(i)
    trim(s) ¦ ltrim(s) ¦ rtrim(s) ¦ trim(BOTH 'aH' FROM s) ¦ trim(LEADING 'a' FROM s) ¦ trim(TRAILING FROM s) ¦ btrim(s, 'ad') ¦ trim('\t a\u00a0')
    substring(s, n) ¦ substring(s, n, 3) ¦ substr(s, 2, n) ¦ substring(s FROM -3 FOR 2) ¦ substring(s, -20, 18) ¦ substring(s, i, i) ¦ substring(dt, 1, 7) ¦ left(s, n) ¦ right(s, n)
    lpad(s, 8, 'xy') ¦ rpad(s, n) ¦ lpad(i, 5, '0') ¦ rpad(s, 5, '') ¦ replace(s, 'a', 'bb') ¦ replace(s, 'l') ¦ replace(s, '', 'x') ¦ translate(s, 'alo', 'AL')
    instr(s, 'o') ¦ instr(s, '') ¦ locate('a', s, n) ¦ position('é' IN s) ¦ locate('', s, n) ¦ contains(s, 'a') ¦ startswith(s, 'a') ¦ endswith(s, '')
    split_part(s, ',', n) ¦ split_part(s, '', 1) ¦ substring_index(s, ',', n) ¦ split(s, ',') ¦ split(s, '[ ,]+') ¦ split(s, '')
    s LIKE 'H%' ¦ s LIKE '_' ¦ s LIKE '%\%\_x' ¦ s NOT LIKE '%a%c' ¦ s LIKE '50#%%' ESCAPE '#' ¦ s LIKE 'a\\\\b%' ¦ s ILIKE 'hello%' ¦ i LIKE '2%' ¦ '1.65' LIKE num || '%'
    s RLIKE '^[A-Z]\\w+' ¦ regexp_like(s, 'a{3}') ¦ regexp_extract(s, '(\\w+) (\\w+)', 2) ¦ regexp_extract(s, 'a+', 0) ¦ regexp_replace(s, '(l+)o', '<$1>') ¦ regexp_replace(s, '\\s', '')`,
  "dates and times": lines`
    year(dt) ¦ year(ts) ¦ year(txt) ¦ quarter(dt) ¦ month(ntz) ¦ day(ts) ¦ dayofweek(dt) ¦ weekday(dt) ¦ dayofyear(dt) ¦ weekofyear(dt) ¦ hour(ts) ¦ hour(dt) ¦ minute(ntz) ¦ second(ts) ¦ year(i)
    extract(YEAR FROM dt) ¦ extract(yearofweek FROM dt) ¦ extract(DOW FROM ts) ¦ extract(dow_iso FROM dt) ¦ extract(SECOND FROM ts) ¦ date_part('hour', ntz) ¦ date_part('week', dt)
    dt + n ¦ n + dt ¦ dt - 1 ¦ dt + 1L ¦ ts + 1 ¦ date_add(dt, n) ¦ date_add(ts, 1) ¦ date_sub(dt, y) ¦ datediff(dt, ts) ¦ add_months(dt, n) ¦ last_day(dt)
    dt + INTERVAL 1 MONTH ¦ dt - INTERVAL 7 DAYS ¦ dt + INTERVAL 24 HOURS ¦ dt + INTERVAL 1 WEEK ¦ dt + INTERVAL '1' YEAR ¦ INTERVAL 1 DAY + dt ¦ dt + INTERVAL 1 DAY * n ¦ dt + -INTERVAL 1 DAY
    ts + INTERVAL 1 YEAR 1 MONTH ¦ ts - INTERVAL '1 day 2 hours' ¦ ts + INTERVAL 1.5 SECONDS ¦ ntz + INTERVAL -90 MINUTES ¦ ts + INTERVAL '1 02:03:04.5' DAY TO SECOND ¦ ts + INTERVAL '-1-2' YEAR TO MONTH
    ts + n * INTERVAL 1 MONTH ¦ '2024-01-01' + INTERVAL 1 DAY ¦ i + INTERVAL 1 DAY ¦ ts + INTERVAL 1 MONTH 1 DAY
    timestampadd(MONTH, n, ts) ¦ dateadd(HOUR, n, dt) ¦ timestampadd(DAY, 1, ntz) ¦ timestampdiff(MONTH, ts, ntz) ¦ timestampdiff(YEAR, dt, ts) ¦ datediff(DAY, ts, ntz) ¦ timestampdiff(SECOND, dt, ts)
    trunc(dt, 'MM') ¦ trunc(dt, 'week') ¦ trunc(ts, 'YEAR') ¦ date_trunc('HOUR', ts) ¦ date_trunc('quarter', dt) ¦ date_trunc('DD', ntz) ¦ date_trunc('millisecond', ts) ¦ date_trunc('second', ts)
    date_format(ts, 'yyyy-MM-dd') ¦ date_format(ts, 'yyyy-MM-dd-HH') ¦ date_format(dt, 'yyyyMM') ¦ date_format(ntz, 'd MMM yy, h:mm a') ¦ date_format(ts, 'EEEE, MMMM D E')
    date_format(ts, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX") ¦ date_format(ts, "ss.SSSSSS Z '%''s'")
    to_date(txt) ¦ to_date(ts) ¦ to_date(txt, 'yyyy-MM-dd') ¦ to_date(txt, 'yyyy/M/d') ¦ to_date('5 Mar 2024', 'd MMM yyyy') ¦ to_date(20240131, 'yyyyMMdd') ¦ try_to_date(txt)
    to_timestamp(txt) ¦ to_timestamp(txt, 'yyyy-MM-dd HH:mm:ss') ¦ to_timestamp(txt, "yyyy-MM-dd'T'HH:mm:ssXXX") ¦ to_timestamp('2024-01-01 01:02:03.5 +0530', 'yyyy-MM-dd HH:mm:ss.SSS Z')
    to_timestamp_ntz(txt) ¦ try_to_timestamp(txt) ¦ try_to_timestamp('2023-02-29', 'yyyy-MM-dd') ¦ make_date(2024, n, 29)
    unix_timestamp(ts) ¦ unix_timestamp(dt) ¦ unix_timestamp(txt) ¦ to_unix_timestamp('2024', 'yyyy') ¦ unix_seconds(ts) ¦ unix_millis(ts) ¦ unix_micros(ts) ¦ unix_date(dt) ¦ date_from_unix_date(h)
    from_unixtime(i) ¦ from_unixtime(i, 'yyyy') ¦ timestamp_seconds(i) ¦ timestamp_seconds(m) ¦ timestamp_millis(i) ¦ timestamp_micros(i)
    from_utc_timestamp(ts, 'America/New_York') ¦ to_utc_timestamp(ts, 'America/New_York') ¦ to_utc_timestamp(now(), 'Nowhere/Land')
    ts < current_timestamp() - INTERVAL 7 DAYS ¦ current_date = to_date(now()) ¦ localtimestamp() > ntz`,
  mathematics: lines`
    abs(i) ¦ abs(y) ¦ abs(m) ¦ abs(d) ¦ abs(num) ¦ negative(h) ¦ positive(m) ¦ sign(d) ¦ sign(m) ¦ ceil(d) ¦ floor(d) ¦ ceil(m) ¦ floor(w) ¦ floor(i) ¦ ceil(f) ¦ floor(g)
    round(d) ¦ round(d, 2) ¦ round(d, -1) ¦ round(f, 1) ¦ round(m) ¦ round(m, 1) ¦ round(m, 5) ¦ round(m, -1) ¦ round(w, 6) ¦ round(i, -1) ¦ round(y, -1) ¦ round(l, 2)
    mod(i, n) ¦ pmod(i, n) ¦ pmod(m, 3) ¦ pmod(d, 3) ¦ try_divide(i, n) ¦ try_divide(m, n) ¦ try_divide(1, m) ¦ pow(n, 2) ¦ power(2, n) ¦ sqrt(d) ¦ isnan(d) ¦ nanvl(d, 0) ¦ nanvl(f, f) ¦ pi() ¦ rand() < 1
    round(ln(d), 9) ¦ round(log(i), 9) ¦ round(log(2, i), 9) ¦ round(log10(m), 9) ¦ round(log2(i), 9) ¦ round(exp(n), 9) ¦ round(cbrt(i), 9) ¦ round(atan2(n, i), 9)
    round(sin(n) + cos(n) + tan(n) + atan(n), 9) ¦ round(asin(n) * acos(n), 9) ¦ round(degrees(n) + radians(n), 9)`,
  collections: lines`
    a[0] ¦ a[n] ¦ kv['a'] ¦ kv.z ¦ kv[s] ¦ st.x ¦ st['x'] ¦ st.y.z ¦ items.id ¦ items[0].id ¦ i[0] ¦ size(a) ¦ cardinality(kv) ¦ size(i)
    element_at(a, n) ¦ element_at(kv, 'b') ¦ try_element_at(a, n) ¦ get(a, n) ¦ array(i, l, NULL) ¦ array() ¦ array(i, dt) ¦ map('k', i, 'j', m) ¦ map(s, 1, 'aaa', 2)
    struct(i, st.x, 1) ¦ named_struct('p', s, 'q', a) ¦ named_struct('p', i).p ¦ array_contains(a, 1) ¦ array_contains(a, i) ¦ array_contains(words, 'x')
    array_join(words, ', ') ¦ array_join(words, '', '?') ¦ array_min(a) ¦ array_max(words) ¦ array_append(a, n) ¦ sort_array(a) ¦ sort_array(words, false)
    map_keys(kv) ¦ map_values(kv) ¦ map_contains_key(kv, 'b')`,
};

const columns = Object.entries(COLUMNS).map(([definition, values]) => {
  const [name, type] = definition.split(" ");
  const cells = Array.from(
    { length: ROWS },
    (_, row) => `CAST(${row === ROWS - 1 ? "NULL" : values[row % values.length]} AS ${type})`,
  );
  return { field: field(name, parseType(type)), cells };
});
const scopes = [{ schema: struct(columns.map((each) => each.field)), alias: "t" }];
const ROW_NUMBERS = [...Array(ROWS).keys()];

function tableSql(cellSql) {
  const rows = ROW_NUMBERS.map((row) => `(${row}, ${columns.map(({ cells }) => cellSql(cells[row])).join(", ")})`);
  return `SELECT * FROM (VALUES ${rows.join(", ")}) AS v(k, ${columns.map((each) => each.field.name).join(", ")})`;
}

/** An expression is refused outright, or has a type and, for each row, a value or a failure. */
const REFUSED = "refused";
const FAILS = { fails: true };

const IN_SPARK = `
from pyspark.errors import PySparkException

def attempt(run, otherwise):
    try:
        return run()
    except PySparkException:
        return otherwise()

def outcome(text):
    frame = spark.sql(f"SELECT {text} AS v FROM t")
    one = lambda k: rows(spark.sql(f"SELECT {text} AS v FROM t WHERE k = {k}"))[0]["v"]
    each = lambda: [attempt(lambda: one(k), lambda: {"fails": True}) for k in range(args["rows"])]
    return {"type": frame.schema[0].dataType.simpleString(), "values": attempt(lambda: [row["v"] for row in rows(frame)], each)}

result = [attempt(lambda: outcome(text), lambda: "refused") for text in args["expressions"]]
`;

const engine = await openEvaluator();

async function inAlluvium(text) {
  let typed: Typed;
  try {
    typed = translate(parseExpression(text), scopes);
  } catch (error) {
    if (error.code === "INVALID_SQL" || error.code === "COLUMN_NOT_FOUND") return REFUSED;
    throw error;
  }
  const failure = (error) => {
    if (error instanceof TypeError || /^(Binder|Parser|Catalog|INTERNAL)/.test(error.message)) throw error;
    return [FAILS];
  };
  const values = [];
  for (const row of ROW_NUMBERS) values.push(...(await engine.values(typed, `FROM t WHERE k = ${row}`).catch(failure)));
  if (!values.includes(FAILS)) expect(await engine.values(typed, "FROM t ORDER BY k")).toEqual(values);
  return { type: typeName(typed.type), values };
}

function firstDifferences(ours, sparks) {
  if (ours.type === undefined || ours.type !== sparks.type)
    return `${ours.type ?? ours}, Spark ${sparks.type ?? sparks}`;
  return ROW_NUMBERS.filter((row) => !isDeepStrictEqual(ours.values[row], sparks.values[row]))
    .slice(0, 3)
    .map((row) => `row ${row}: ${inspect(ours.values[row])}, Spark ${inspect(sparks.values[row])}`)
    .join("; ");
}

beforeAll(async () => {
  await engine.query(`CREATE TABLE t AS ${tableSql((cell) => translate(parseExpression(cell), []).sql)}`);
  await spark.python(
    "spark.sql(args).createOrReplaceTempView('t')",
    tableSql((cell) => cell),
  );
});

afterAll(async () => {
  engine.close();
  await spark.sql("DROP VIEW t");
});

describe.each(Object.entries(EXPRESSIONS))("%s mean what they mean in Spark", (_, expressions) => {
  let outcomes = [];
  beforeAll(async () => {
    outcomes = await spark.python(IN_SPARK, { expressions, rows: ROWS });
  });

  test.each(expressions.map((text, at) => [text, at]))("%s", async (text, at) => {
    const ours = await inAlluvium(text);
    expect(ours, firstDifferences(ours, outcomes[at])).toEqual(outcomes[at]);
  });
});

test.each(lines`
  CAST(double('NaN') AS DECIMAL(5,2)) ¦ 12345678901234567890123456789 div 7 ¦ 'ab' RLIKE 'a(?=b)' ¦ CAST(X'FF' AS STRING) IS NULL
  date_trunc('fortnight', ts) ¦ to_date('24', 'yy') ¦ from_utc_timestamp(now(), '+02:00') ¦ a < a ¦ (dt - dt) IS NULL`)(
  "%s fails here, as the manual says, although Spark gives a value",
  async (text) => {
    expect(await spark.sql(`SELECT ${text} FROM t WHERE k = 0`)).toHaveLength(1);
    const ours = await inAlluvium(text);
    expect(ours.values?.[0] ?? ours).toBeOneOf([REFUSED, FAILS]);
  },
);

test("every function is compared with Spark under one of its names", () => {
  const written = Object.values(EXPRESSIONS).flat().join(" ").toLowerCase();
  const compared = new Set([...written.matchAll(/\w+|~/g)].map(([name]) => FUNCTIONS.get(name)));
  expect([...FUNCTIONS].filter(([, definition]) => !compared.has(definition)).map(([name]) => name)).toEqual([]);
});
