//! The settings by which git reaches the host of an API through the daemon, whatever a remote says.

use gatepost_proto::PLACEHOLDER;
use indexmap::IndexSet;
use url::Url;

use super::git_setting::Setting;

const SSH_SCHEMES: [&str; 3] = ["ssh", "git+ssh", "ssh+git"];
/// Git rewrites by prefix alone, so these stand in for the ports that no known remote has.
const USUAL_PORTS: [u16; 4] = [22, 2222, 7999, 29418];
const REWRITES: [&str; 2] = ["insteadof", "pushinsteadof"];
/// These and the letters and digits can follow the start of a repository's address.
const SIGNS_OF_PATHS: &str = "-._~/%";
/// The repository's settings are the sandbox's to write.
const MAX_KNOWN: usize = 256;

/// An address that git reaches by SSH.
struct SshAddress<'a> {
    host: &'a str,
    /// All that comes before the path.
    start: &'a str,
    path: &'a str,
}

/// `known` are the person's and the repository's settings. The result is to be read after those.
pub fn settings<'a>(origins: &[Url], known: impl Iterator<Item = &'a Setting>) -> Vec<Setting> {
    let is_address = |it: &&Setting| it.section == "url" || it.key.ends_with("url");
    let known = Vec::from_iter(known.filter(is_address).take(MAX_KNOWN));
    let mut all = Vec::new();
    for origin in origins {
        if origin_of(origins, origin.host_str().unwrap_or_default()) == Some(origin) {
            let starts = ssh_starts(origin, &known);
            all.extend(starts.into_iter().map(|it| rewrite("insteadof", it, origin.to_string())));
        }
        all.extend(credential_helper(origin));
    }
    all.extend(known.iter().flat_map(|rule| outranking(rule, origins)));
    all
}

/// Of several on one host, git is most likely served by TLS on the usual port.
fn origin_of<'a>(origins: &'a [Url], host: &str) -> Option<&'a Url> {
    let is_on_host = |it: &&Url| it.host_str().is_some_and(|it| it.eq_ignore_ascii_case(host));
    origins.iter().filter(is_on_host).min_by_key(|it| (it.scheme() != "https", it.port().is_some()))
}

fn ssh_starts(origin: &Url, known: &[&Setting]) -> IndexSet<String> {
    let host = origin.host_str().unwrap_or_default();
    let mut starts = IndexSet::new();
    for login in [format!("git@{host}"), host.to_owned()] {
        starts.extend([format!("{login}:"), format!("{login}:/")]);
        starts.extend(SSH_SCHEMES.map(|scheme| format!("{scheme}://{login}/")));
        starts.extend(USUAL_PORTS.map(|port| format!("ssh://{login}:{port}/")));
    }
    let addresses = known.iter().flat_map(|it| [&it.value, &it.subsection]).flatten();
    let addresses = addresses.filter_map(|it| SshAddress::parse(it));
    let on_host = addresses.filter(|it| it.host.eq_ignore_ascii_case(host));
    starts.extend(on_host.map(|it| it.start.to_owned()));
    starts
}

/// The empty value drops the person's helpers. With an answer from this one, git never prompts.
fn credential_helper(origin: &Url) -> impl Iterator<Item = Setting> {
    let name = format!("credential.{}.helper", origin.origin().ascii_serialization());
    let own = format!("!f() {{ echo username=gatepost; echo password={PLACEHOLDER}; }}; f");
    [String::new(), own].into_iter().filter_map(move |value| Setting::named(&name, Some(&value)))
}

/// The rules that undo one of the person's which leads to SSH. The longest prefix wins in git, and
/// the first of equal ones, so each of these has one more character.
fn outranking(rule: &Setting, origins: &[Url]) -> Vec<Setting> {
    let is_rewrite = rule.section == "url" && REWRITES.contains(&&*rule.key);
    let (Some(target), Some(prefix), true) = (&rule.subsection, &rule.value, is_rewrite) else {
        return Vec::new();
    };
    if SshAddress::parse(target).is_none()
        && !target.starts_with("ssh://")
        && !target.ends_with('@')
    {
        return Vec::new();
    }
    let over_https = |address: &str| match SshAddress::parse(address) {
        Some(ssh) => Some(format!("{}{}", origin_of(origins, ssh.host)?, ssh.path)),
        None => {
            origins.iter().any(|it| address.starts_with(it.as_str())).then(|| address.to_owned())
        }
    };
    let shorter = origins.iter().map(Url::as_str);
    let shorter = shorter.filter(|origin| origin.starts_with(prefix) && origin != prefix);
    let kept = Vec::from_iter(shorter.map(|it| rewrite(&rule.key, it.to_owned(), it.to_owned())));
    let Some(base) = over_https(prefix).or_else(|| over_https(target)).filter(|_| kept.is_empty())
    else {
        return kept;
    };
    let signs = ('0'..='z').filter(char::is_ascii_alphanumeric).chain(SIGNS_OF_PATHS.chars());
    let endings = signs.map(String::from).chain([String::new()]);
    endings.map(|it| rewrite(&rule.key, format!("{prefix}{it}"), format!("{base}{it}"))).collect()
}

fn rewrite(key: &str, prefix: String, base: String) -> Setting {
    Setting { section: "url".into(), subsection: Some(base), key: key.into(), value: Some(prefix) }
}

impl<'a> SshAddress<'a> {
    fn parse(address: &'a str) -> Option<Self> {
        let (login, path) = match address.split_once("://") {
            Some((scheme, rest)) if SSH_SCHEMES.contains(&scheme) => rest.split_once('/')?,
            Some(_) => return None,
            None => address.split_once(':').filter(|(login, _)| !login.contains('/'))?,
        };
        let place = login.rsplit('@').next()?;
        let has_port = !place.ends_with(']');
        let host = place.rsplit_once(':').filter(|_| has_port).map_or(place, |(host, _)| host);
        let path = path.trim_start_matches('/');
        Some(Self { host, start: address.strip_suffix(path)?, path })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The address that git makes of one, by the person's settings and then the run's.
    fn rewritten(own: &[&str], address: &str) -> String {
        let origins = ["http://a.test:81", "https://a.test"].map(|it| it.parse().unwrap());
        let own =
            Vec::from_iter(own.iter().map(|it| Setting::listed(&it.replace('=', "\n")).unwrap()));
        let added = settings(&origins, own.iter());
        let rules = own.iter().chain(&added).filter(|it| it.key == "insteadof");
        let matches = rules.filter_map(|it| Some((it, address.strip_prefix(it.value.as_ref()?)?)));
        let first = matches.min_by_key(|(_, rest)| rest.len());
        first.map_or(address.to_owned(), |(rule, rest)| rule.subsection.clone().unwrap() + rest)
    }

    #[test]
    fn each_spelling_of_an_ssh_address_on_the_host_becomes_https_and_no_other_does() {
        let remote = ["remote.origin.url=ssh://deploy@A.test:2200/x/y"];
        for start in [
            "git@a.test:",
            "a.test:/",
            "git+ssh://git@a.test/",
            "ssh://git@a.test:22/",
            "ssh://deploy@A.test:2200/",
        ] {
            assert_eq!(rewritten(&remote, &format!("{start}o/r")), "https://a.test/o/r");
        }
        for other in ["git@b.test:o/r", "git@a.test.b.test:o/r", "ssh://git@a.testing/o/r"] {
            assert_eq!(rewritten(&remote, other), other);
        }
    }

    #[test]
    fn a_rule_of_the_persons_that_leads_to_ssh_is_outranked_on_that_host_only() {
        for (rule, address) in [
            ("url.git@a.test:.insteadof=https://a.test/", "https://a.test/o/r"),
            ("url.git@alias:o.insteadof=https://a.test/o", "https://a.test/o/r"),
            ("url.git@alias:.insteadof=git@a.test:", "git@a.test:o/r"),
            ("url.ssh://git@a.test/o/.insteadof=mine:", "mine:r"),
            ("url.ssh://git@a.test.insteadof=https://a.test", "https://a.test/o/r"),
            ("url.ssh://git@.insteadof=https://", "https://a.test/o/r"),
        ] {
            assert_eq!(rewritten(&[rule], address), "https://a.test/o/r", "{rule}");
        }
        let wide = ["url.ssh://git@.insteadof=https://"];
        assert_eq!(rewritten(&wide, "https://b.test/r"), "ssh://git@b.test/r");
        let mirror = ["url.https://mirror.test/.insteadof=https://a.test/"];
        assert_eq!(rewritten(&mirror, "https://a.test/r"), "https://mirror.test/r");
    }
}
