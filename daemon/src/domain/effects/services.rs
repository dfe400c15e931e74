//! Which commands change something on another machine. Only the audit log uses this,
//! and no rule does.

use super::{Does, Invocation, Word, is_among};

/// Each of their commands goes to a service, unless one of `NOT_SENT` is among its names.
const CLIENTS: &str = "aws az doctl firebase fly flyctl gcloud gh glab gsutil helm heroku kubectl netlify oc scp sftp \
    ssh sshpass supabase vercel wrangler";
const NOT_SENT: &str = "auth browse build checkout clone co completion config configure create-token dependency describe \
    dev download get help init kustomize lint list login logout logs ls package port-forward pull show status template \
    version view whoami";
/// Each is a program and its subcommand.
const SENDING: &str = "bun:publish cargo:publish cargo:yank docker:push gem:push git:push git:send-email npm:deprecate \
    npm:publish npm:unpublish pnpm:publish podman:push poetry:publish pulumi:destroy pulumi:up terraform:apply \
    terraform:destroy tofu:apply tofu:destroy twine:upload uv:publish yarn:publish";
const WITH_BODY: &str = "-d --data --data-ascii --data-binary --data-raw --data-urlencode --json -F --form --form-string -T \
    --upload-file --post-data --post-file --body-data --body-file";
const BUCKET_SCHEMES: &str = "gs s3 s3a";
const CHANGES_DATA: &str =
    "ALTER CREATE DEL DELETE DROP FLUSHALL FLUSHDB GRANT INSERT REVOKE SET TRUNCATE UPDATE";

impl Invocation {
    /// Whether one of its words has this name as a bucket, which stands where a URL has its host.
    pub fn names_bucket(&self, name: &str) -> bool {
        self.written.iter().filter_map(|word| word.split_once("://")).any(|(start, rest)| {
            let scheme = start.rsplit('=').next().unwrap_or_default();
            let bucket = rest.split('/').next().unwrap_or_default();
            is_among(BUCKET_SCHEMES, scheme) && bucket.eq_ignore_ascii_case(name)
        })
    }

    pub fn writes_to_service(&self) -> bool {
        let [program, names @ ..] = &self.words[..self.held] else { return false };
        let program = program.program();
        let has = |wanted: &str| self.options.iter().any(|(name, _)| is_among(wanted, name));
        let is_sent = |name: &Word| {
            !is_among(NOT_SENT, name) && !is_among("describe get list", first_part(name))
        };
        let has_method = self.options.iter().any(|(name, value)| {
            is_among("-X --request --method", name)
                && value.as_ref().is_some_and(|it| !is_among("GET HEAD", &it.to_uppercase()))
        });
        match &*program {
            _ if self.does == Does::Read || has("--dry-run") => false,
            "curl" | "wget" => has_method || has(WITH_BODY) && !has("-G --get"),
            "mariadb" | "mysql" | "psql" | "redis-cli" => {
                let mut first_words =
                    self.written.iter().filter_map(|it| it.split_whitespace().next());
                first_words.any(|word| is_among(CHANGES_DATA, &word.to_uppercase()))
            }
            "rsync" => self.operands.last().is_some_and(|it| it.contains(':')),
            "scp" if !self.operands.last().is_some_and(|it| it.contains(':')) => false,
            _ if is_among(CLIENTS, &program) => names.iter().all(is_sent),
            _ => names.first().is_some_and(|name| is_among(SENDING, &format!("{program}:{name}"))),
        }
    }
}

fn first_part(name: &str) -> &str {
    name.split('-').next().unwrap_or_default()
}
