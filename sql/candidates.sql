-- A candidate is a predicate, stored as the set of target IDs for which it holds: a bit string.
-- The bit of each ID is given by `bit_position` in crossmine/learning/bits.py.

-- name: create
-- Compressing bit strings would cost far more than it saves.
CREATE TEMP TABLE crossmine_feature (
    id int PRIMARY KEY,
    noise float8,   -- Values closer than this may differ by rounding error alone.
    above boolean,  -- Whether to try `>=`.
    below boolean,  -- Whether to try `<`. With both, IS NULL is tried too.
    complexity float8,
    numbers float8[]  -- By target ID.
) ON COMMIT DROP;
ALTER TABLE crossmine_feature ALTER numbers SET STORAGE EXTERNAL;
CREATE TEMP TABLE crossmine_candidate (
    feature int NOT NULL, op "char" NOT NULL, cut float8 NOT NULL, complexity float8 NOT NULL, ids varbit
) ON COMMIT DROP;
ALTER TABLE crossmine_candidate ALTER ids SET STORAGE PLAIN;
CREATE INDEX ON crossmine_candidate (feature);

-- name: summarise
-- One GROUP BY gives many features, each stored as an array in the order of the IDs.
INSERT INTO crossmine_feature
SELECT feature.*
FROM (
    SELECT {arrays}
    FROM (
        SELECT s.*
        FROM generate_series(0, {size} - 1) AS target (id)
        LEFT JOIN ({summary}) s USING (id)
        ORDER BY target.id
    ) filled
) arrays,
LATERAL (VALUES {features}) feature;

-- name: thresholds
-- Candidates for the features from $1 on. $2 is the grid of quantiles, $3 the length of a set,
-- and $4 is 100010001000... of that length.
INSERT INTO crossmine_candidate
SELECT f.id, side.op, cut.value, f.complexity, side.ids
FROM crossmine_feature f,
LATERAL (SELECT min(v) AS lowest FROM (SELECT unnest(f.numbers[:200]) AS v) head) bottom,
-- Up to 14 round cuts. A crowd at the lowest value, usually zero, is left out of the quantiles.
LATERAL (
    SELECT '-Infinity'::float8 || array_agg(cut ORDER BY cut) AS cuts
    FROM (
        SELECT q, q - lag(q) OVER (ORDER BY q) AS gap
        FROM unnest(bottom.lowest || (
            SELECT percentile_disc($2::float8[]) WITHIN GROUP (ORDER BY v)
            FROM (SELECT v FROM (SELECT unnest(f.numbers) AS v) listed
                  WHERE v <> coalesce(bottom.lowest, 'NaN') LIMIT 400) head
        )) q
    ) gaps,
    LATERAL (SELECT 10 ^ floor(log(greatest(gap, 1e-200))) AS step) s,
    LATERAL (SELECT floor(q / step + 1e-9) * step AS round, greatest(f.noise, step * 1e-6) AS margin) r,
    -- Just under the round number, which values may equal, yet clear of the quantile below.
    LATERAL (SELECT CASE WHEN round - 2 * margin > q - gap THEN round ELSE q END - margin AS cut) c
    WHERE gap > greatest(4 * f.noise, abs(q) * 1e-12, 1e-100)
) grid,
-- One hexadecimal digit for each target: its bin, or 0 for NULL. This is the only pass over the
-- values, and all that follows works on whole bit strings.
LATERAL (
    SELECT ('x' || rpad(string_agg(to_hex(coalesce(width_bucket(v, grid.cuts), 0)), ''), $3::int, '0'))
           ::varbit AS bins
    FROM (SELECT unnest(f.numbers) AS v) listed
) digits,
-- A bit-sliced index: four sets, one for each bit of the bin. The quarters are interleaved.
LATERAL (
    SELECT bit_or((part & $4) >> q) AS eights, bit_or((part << 1 & $4) >> q) AS fours,
           bit_or((part << 2 & $4) >> q) AS twos, bit_or((part << 3 & $4) >> q) AS ones
    FROM (SELECT q, substring(digits.bins FROM q * $3 + 1 FOR $3) AS part
          FROM generate_series(0, 3) q OFFSET 0) quarters
) slices,
-- The targets in this bin or a higher one, by comparing from the lowest bit up.
LATERAL (
    SELECT value, bin, CASE WHEN bin & 8 > 0 THEN eights & low3 ELSE eights | low3 END AS ids
    FROM unnest(grid.cuts) WITH ORDINALITY u (value, bin),
    LATERAL (SELECT CASE WHEN bin & 1 > 0 THEN ones ELSE ones | ~ones END AS low1) a,
    LATERAL (SELECT CASE WHEN bin & 2 > 0 THEN twos & low1 ELSE twos | low1 END AS low2) b,
    LATERAL (SELECT CASE WHEN bin & 4 > 0 THEN fours & low2 ELSE fours | low2 END AS low3) c
) cut,
LATERAL (
    SELECT '>'::"char" AS op, cut.ids WHERE bin > 1 AND f.above
    UNION ALL
    SELECT '<', (eights | fours | twos | ones) & ~cut.ids WHERE bin > 1 AND f.below
    UNION ALL
    SELECT 'n', ~cut.ids WHERE bin = 1 AND f.above AND f.below
) side
WHERE f.id >= $1;

-- name: values
-- Candidates for "has at least so many rows with this value", for the commonest values of a
-- column. Each value becomes a feature, numbered from $1. $2 is the empty set. Sets are built in
-- blocks of 512 bits, so that the work for a row does not grow with the number of targets.
WITH counted AS (
    SELECT value, {bit} AS place, count(*) AS n
    FROM ({rows}) r (id, value) GROUP BY value, id
), blocks AS (
    SELECT value, level, place >> 9 AS block, count(*) AS support,
           bit_or(set_bit(0::bit(512), place & 511, 1)) AS ids
    FROM counted JOIN unnest($3::int[]) level ON n >= level
    GROUP BY value, level, block
), sets AS (
    SELECT value, level, sum(support) AS support,
           bit_or(substring(substring($2::varbit FOR block << 9) || ids || $2 FOR length($2))) AS ids
    FROM blocks
    GROUP BY value, level
    HAVING sum(support) >= $4
), kept AS (
    SELECT value, level, ids,
           $1::int + (dense_rank() OVER (ORDER BY commonness DESC, value))::int - 1 AS feature
    FROM (SELECT *, max(support) OVER (PARTITION BY value) AS commonness FROM sets) ranked
), stored AS (
    INSERT INTO crossmine_candidate
    SELECT feature, '>', level, $6, ids FROM kept WHERE feature < $1 + $5::int
)
SELECT value FROM kept WHERE level = 1 AND feature < $1 + $5::int ORDER BY feature;

-- name: gaps
-- For each (feature, cut): the values just below and just above it, and whether any is NULL.
SELECT id, cut, gap.*
FROM unnest($1::int[], $2::float8[]) wanted (id, cut)
JOIN crossmine_feature f USING (id),
LATERAL (
    SELECT max(v) FILTER (WHERE v < cut), min(v) FILTER (WHERE v >= cut), bool_or(v IS NULL)
    FROM (SELECT unnest(f.numbers) AS v) listed
) gap;

-- name: sides
-- For each target in ID order: is the feature $1 below the cut $2, above it, or NULL?
SELECT string_agg(CASE WHEN v < $2 THEN '<' WHEN v >= $2 THEN '>' ELSE 'n' END, '')
FROM (SELECT unnest(numbers) AS v FROM crossmine_feature WHERE id = $1) listed;
