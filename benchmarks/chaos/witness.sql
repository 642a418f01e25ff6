-- Notes each step of learning in the transaction that takes it. A step that is taken twice leaves the same
-- rows in the service's own tables, and old packs are dropped from them.
CREATE SCHEMA witness;
CREATE TABLE witness.steps (id text, step text);
CREATE TABLE witness.packs (cycle_key text, ops jsonb);

CREATE FUNCTION witness.note_step() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    INSERT INTO witness.steps VALUES (NEW.id, TG_ARGV[0] || ' ' || (to_jsonb(NEW) ->> TG_ARGV[0]));
    RETURN NULL;
END $$;

CREATE FUNCTION witness.note_pack() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    INSERT INTO witness.packs VALUES (NEW.cycle_key, NEW.manifest::jsonb -> 'structural_ops');
    RETURN NULL;
END $$;

CREATE TRIGGER witness_stage AFTER UPDATE OF stage ON episodes
FOR EACH ROW EXECUTE FUNCTION witness.note_step('stage');

CREATE TRIGGER witness_model AFTER UPDATE OF consultation ON episodes
FOR EACH ROW WHEN (NEW.consultation = 'done') EXECUTE FUNCTION witness.note_step('consultation');

CREATE TRIGGER witness_pack AFTER INSERT OR UPDATE ON packs
FOR EACH ROW WHEN (NEW.was_promoted) EXECUTE FUNCTION witness.note_pack();
