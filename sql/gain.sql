-- Scores candidates. Each target has a positive and a negative weight, and the weights come as
-- bit planes, so a candidate's totals p and n are sums of bit counts. $1 picks the features,
-- $2 and $3 are the totals P and N before the predicate, $4 and $5 are the objective's prior and
-- price, and the planes follow. Each lane answers for its own features, so an answer starts with
-- the columns by which the lanes' answers are sorted.

-- name: foil
-- Weights are 1 for each covered target, so p and n count distinct targets.
CASE WHEN {p} > 0 THEN {p} * ln({p} / ({p} + {n}) * ($2 + $3) / $2) / ln(2::float8) ELSE 0 END

-- name: newton
-- Weights are the gradients of the loss. This is the fall in the loss from one Newton step.
(({p} - {n}) * ({p} - {n}) / ({p} + {n} + $4) - ($2 - $3) * ($2 - $3) / ($2 + $3 + $4))

-- name: score
-- The gain of a candidate or of its negation, which has what is left of the totals. Complexity is
-- charged by share, so that the simpler of two close gains wins, and by amount, against chance.
(greatest({gain}, {negation}) * (1 - 0.02 * complexity) - $5::float8 * complexity)

-- name: best
SELECT -score, feature, op::text, cut, {negation} > {gain},
       (SELECT varbit_send(ids) FROM crossmine_candidate WHERE ctid = place)
FROM (
    SELECT *, {score} AS score
    FROM (SELECT ctid AS place, feature, op, cut, complexity, {p} AS p, {n} AS n
          FROM crossmine_candidate WHERE feature = ANY ($1::int[]) OFFSET 0) counted
    ORDER BY score DESC, feature, op DESC, cut
    LIMIT 1
) best;

-- name: survey
-- The best score of each of the leading features. Here $1 has a bit for each feature.
SELECT array_agg(feature ORDER BY score DESC, feature), array_agg(score ORDER BY score DESC, feature)
FROM (
    SELECT feature, max({score}) AS score
    FROM (SELECT feature, complexity, {p} AS p, {n} AS n
          FROM crossmine_candidate WHERE get_bit($1::varbit, feature) = 1 OFFSET 0) counted
    GROUP BY feature
    ORDER BY score DESC, feature
    LIMIT {leaders}
) leaders;

-- name: exact
-- Every value of the features as a threshold. Here each target's weights come as two bytes.
SELECT -score, f.id, op, negated, low, high
FROM crossmine_feature f,
LATERAL (
    SELECT op, low, high, {negation} > {gain} AS negated,
           {score} AS score
    FROM (
        SELECT v AS high, lead(v) OVER down AS low,
               (sum(p) OVER down)::float8 AS p_above, (sum(n) OVER down)::float8 AS n_above,
               (sum(p) OVER ())::float8 AS p_known, (sum(n) OVER ())::float8 AS n_known
        FROM (
            SELECT v, sum(get_byte($6::bytea, i))::int AS p, sum(get_byte($7::bytea, i))::int AS n
            FROM (SELECT unnest(f.numbers) AS v, generate_series(0, length($6::bytea) - 1) AS i) listed
            WHERE v IS NOT NULL AND get_byte($6::bytea, i) + get_byte($7::bytea, i) > 0
            GROUP BY v
        ) by_value
        WINDOW down AS (ORDER BY v DESC ROWS UNBOUNDED PRECEDING)
    ) running,
    LATERAL (
        SELECT '>' AS op, p_above AS p, n_above AS n WHERE f.above
        UNION ALL
        SELECT '<', p_known - p_above, n_known - n_above WHERE f.below
    ) side
    WHERE high - low > greatest(4 * f.noise, abs(high) * 1e-12, 1e-100)
    ORDER BY score DESC, high, op
    LIMIT 1
) best
WHERE f.id = ANY ($1::int[])
ORDER BY score DESC, f.id
LIMIT 1;

-- name: union
-- The best set of a column's values, among the prefixes of those that lean the same way.
SELECT members, {negation} > {gain},
       {score} - (cardinality(members) - 1) * $5 AS score,
       varbit_send(ids)
FROM (
    SELECT members, complexity, ids, {p} AS p, {n} AS n
    FROM (
        SELECT array_agg(feature) OVER prefix AS members, bit_or(ids) OVER prefix AS ids, complexity
        FROM (
            SELECT feature, complexity, ids, (p * $3 - n * $2) / sqrt(p + n + $4) * {lean} AS leaning
            FROM (SELECT feature, complexity, ids, {p} AS p, {n} AS n FROM crossmine_candidate
                  WHERE feature = ANY ($1::int[]) AND cut <= 1 OFFSET 0) counted
            ORDER BY leaning DESC, feature
            LIMIT {most}
        ) leaders
        WHERE leaning > 0
        WINDOW prefix AS (ORDER BY leaning DESC, feature ROWS UNBOUNDED PRECEDING)
    ) unions
    OFFSET 0
) counted
ORDER BY score DESC, cardinality(members)
LIMIT 1;

-- name: line
-- For a regression's linear term: the feature among $1 that correlates best with the residuals.
-- $2 has a byte for each target: its residual, or 0 to leave it out.
SELECT -round((explained * (1 - 0.02 * complexity))::numeric, 6), id, numbers
FROM crossmine_feature f,
LATERAL (
    SELECT regr_r2(residual, v) * count(v) AS explained, stddev_pop(v) AS spread, max(abs(v)) AS size
    FROM (SELECT v, get_byte($2::bytea, i) AS residual
          FROM (SELECT unnest(f.numbers) AS v, generate_series(0, length($2::bytea) - 1) AS i) listed) r
    WHERE residual > 0
) fit
WHERE id = ANY ($1::int[]) AND explained > 0 AND spread > greatest(noise, size * 1e-9)
ORDER BY 1, id
LIMIT 1;
