-- A call to an agent's own tool no longer counts as a run unless the agent said that it ran. So the
-- counts of a log that has such calls are dropped, and are made again when they are first asked for.
UPDATE store SET counted_from = NULL
WHERE EXISTS (SELECT 1 FROM audit_facets WHERE instr(record, '"server":"host"'));
DELETE FROM audit_counts WHERE (SELECT counted_from FROM store) IS NULL;
DELETE FROM audit_facets WHERE (SELECT counted_from FROM store) IS NULL;
