//! The certificate authority of one run, and the one certificate that it signs.

use std::{net::IpAddr, sync::Arc, time::Duration};

use gatepost_proto::{Error, Name, Result, RunCertificate, Secret};
use indexmap::IndexSet;
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    NameConstraints, SanType,
};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use url::Host;
use zeroize::Zeroizing;

use crate::domain::Destination;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Some verifiers refuse a certificate that lasts for more than 398 days.
const LIFETIME: Duration = Duration::from_secs(365 * DAY.as_secs());
/// No host has a name under this one (RFC 6761).
const NO_DOMAIN: &str = "invalid";

/// What is left of a run's authority once it has signed. Its key is gone, so it signs nothing else.
pub struct RunAuthority {
    /// The authority's own certificate as PEM, which the run's programs are to trust.
    pub trusted: String,
    pub leaf: RunCertificate,
}

impl RunAuthority {
    /// The authority and its certificate are good for the hosts of these origins only.
    pub fn new(run: &Name, origins: &[Destination], now: Timestamp) -> Result<Self> {
        let spellings = origins.iter().flat_map(Destination::spellings);
        let hosts = IndexSet::from_iter(spellings.map(|it| it.host));
        Self::sign(run, &hosts, &hosts, now).map_err(Error::internal)
    }

    fn sign(
        run: &Name,
        permitted: &IndexSet<Host>,
        named: &IndexSet<Host>,
        now: Timestamp,
    ) -> Result<Self, rcgen::Error> {
        let mut authority = params(DnType::CommonName, format!("Gatepost run {run}"), now);
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        authority.name_constraints = Some(constraints(permitted));
        let authority_key = Zeroizing::new(KeyPair::generate()?);

        // GnuTLS would hold a common name against the constraints, so the leaf has none.
        let mut leaf = params(DnType::OrganizationName, "Gatepost".to_owned(), now);
        leaf.is_ca = IsCa::ExplicitNoCa;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        leaf.subject_alt_names = named.iter().map(alternative_name).collect::<Result<_, _>>()?;
        let key = Zeroizing::new(KeyPair::generate()?);

        let issuer = Issuer::from_params(&authority, &*authority_key);
        let certificate = leaf.signed_by(&*key, &issuer)?.pem();
        Ok(Self {
            trusted: authority.self_signed(&*authority_key)?.pem(),
            leaf: RunCertificate { certificate, key: Secret::new(key.serialize_pem()) },
        })
    }
}

/// Fails unless the key is that of the certificate.
pub fn server_config(leaf: &RunCertificate) -> Result<Arc<ServerConfig>> {
    let build = || {
        let certificate = CertificateDer::from_pem_slice(leaf.certificate.as_bytes()).ok()?;
        let key = PrivateKeyDer::from_pem_slice(leaf.key.expose().as_bytes()).ok()?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().ok()?.with_no_client_auth();
        builder.with_single_cert(vec![certificate], key).ok()
    };
    // The cause is not given, since it may quote the key.
    let mut config = build().ok_or_else(|| {
        let hint = "send both as the run's start gave them";
        error!(InvalidRequest, "that is not a certificate with its key", hint)
    })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}

/// It starts a day early, for a clock that is set back.
fn params(kind: DnType, subject: String, now: Timestamp) -> CertificateParams {
    let now = rcgen::date_time_ymd(1970, 1, 1) + now.as_duration().unsigned_abs();
    let mut params = CertificateParams::default();
    params.not_before = now - DAY;
    params.not_after = now + LIFETIME;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(kind, subject);
    params
}

fn alternative_name(host: &Host) -> Result<SanType, rcgen::Error> {
    Ok(match host {
        Host::Domain(name) => SanType::DnsName(name.as_str().try_into()?),
        Host::Ipv4(address) => SanType::IpAddress((*address).into()),
        Host::Ipv6(address) => SanType::IpAddress((*address).into()),
    })
}

/// A kind of name that the constraints leave out is not limited at all, so both kinds are always there.
fn constraints(hosts: &IndexSet<Host>) -> NameConstraints {
    let network = |address: IpAddr, bits| {
        GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(address, bits))
    };
    let mut permitted_subtrees = Vec::from_iter(hosts.iter().map(|host| match host {
        Host::Domain(name) => GeneralSubtree::DnsName(name.clone()),
        Host::Ipv4(address) => network((*address).into(), 32),
        Host::Ipv6(address) => network((*address).into(), 128),
    }));
    let names = hosts.iter().filter(|host| matches!(host, Host::Domain(_))).count();
    if names == 0 {
        permitted_subtrees.push(GeneralSubtree::DnsName(NO_DOMAIN.to_owned()));
    }
    let excluded_subtrees = match names == hosts.len() {
        true => vec![network([0_u8; 4].into(), 0), network([0_u8; 16].into(), 0)],
        false => Vec::new(),
    };
    NameConstraints { permitted_subtrees, excluded_subtrees }
}

#[cfg(test)]
mod tests {
    use rustls::RootCertStore;
    use rustls::client::{WebPkiServerVerifier, danger::ServerCertVerifier};
    use rustls::pki_types::{ServerName, UnixTime};

    use super::*;

    fn at(host: &str) -> Destination {
        Destination::new(host, 443).unwrap()
    }

    fn made_for(host: &str) -> RunAuthority {
        RunAuthority::new(&"a".parse().unwrap(), &[at(host)], Timestamp::now()).unwrap()
    }

    fn verifies(made: &RunAuthority, host: &str, days_later: u32) -> bool {
        let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(der(&made.trusted)).unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider);
        let verifier = verifier.build().unwrap();
        let time = Timestamp::now().as_duration().unsigned_abs() + days_later * DAY;
        let name = ServerName::try_from(host).unwrap();
        let time = UnixTime::since_unix_epoch(time);
        verifier.verify_server_cert(&der(&made.leaf.certificate), &[], &name, &[], time).is_ok()
    }

    #[test]
    fn the_certificate_is_good_for_months_and_for_each_spelling_of_its_hosts_only() {
        let local = made_for("127.0.0.1");
        assert!(["localhost", "127.0.0.1", "::1"].iter().all(|host| verifies(&local, host, 300)));
        assert!(!verifies(&local, "a.test", 0) && !verifies(&local, "localhost", 400));
        assert!(["a.test", "10.0.0.1"].iter().all(|host| verifies(&made_for(host), host, 0)));
    }

    #[test]
    fn the_authority_could_not_sign_for_another_host_of_either_kind() {
        for own in ["a.test", "10.0.0.1"] {
            for other in ["b.test", "10.0.0.2", "fd00::1"] {
                let [permitted, named] = [own, other].map(|it| IndexSet::from([at(it).host]));
                let run = "a".parse().unwrap();
                let made = RunAuthority::sign(&run, &permitted, &named, Timestamp::now()).unwrap();
                assert!(!verifies(&made, other, 0), "{own} signed for {other}");
            }
        }
    }

    #[test]
    fn a_certificate_is_taken_back_only_with_its_own_key() {
        let [own, other] = [made_for("a.test").leaf, made_for("a.test").leaf];
        assert_eq!(server_config(&own).unwrap().alpn_protocols, [b"http/1.1"]);
        assert!(server_config(&RunCertificate { key: other.key, ..own }).is_err());
    }
}
