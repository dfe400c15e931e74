CREATE TABLE store (
    -- Names this store's key in the keyring.
    id TEXT NOT NULL,
    -- A digest of the key that the sealed rows are under.
    key_check TEXT,
    -- The room that all rows of the audit log take.
    audit_bytes INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO store (id) VALUES (lower(hex(randomblob(8))));

CREATE TABLE sealed (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    -- What the row is valid for. It can be compared without the key.
    binding TEXT NOT NULL,
    -- A 24-byte nonce, then JSON under XChaCha20-Poly1305 with the other columns as associated data.
    data BLOB NOT NULL,
    PRIMARY KEY (kind, name)
) STRICT;

-- The issuer that a configured client was first used with.
CREATE TABLE client_issuers (
    label TEXT PRIMARY KEY,
    client TEXT NOT NULL,
    issuer TEXT NOT NULL
) STRICT;

CREATE TABLE rules (
    id TEXT PRIMARY KEY,
    label TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;

CREATE TABLE catalogs (
    label TEXT NOT NULL,
    workspace TEXT NOT NULL,
    identity TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (label, workspace)
) STRICT;

-- The last good copy of an administrator's policy that is fetched.
CREATE TABLE policies (
    url TEXT PRIMARY KEY,
    fetched_at INTEGER NOT NULL,
    document TEXT NOT NULL
) STRICT;

CREATE TABLE audit (
    -- Microseconds since 1970, made unique.
    id INTEGER PRIMARY KEY,
    record TEXT NOT NULL
) STRICT;
