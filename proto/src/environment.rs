//! The variables that tell a server's program where things are. None of them holds a key.
//!
//! The session bus and the SSH agent are not among them, since each hands out keys.

/// These change from one login to the next, so the daemon's own value comes before a recorded one.
pub const DESKTOP: [&str; 6] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_CURRENT_DESKTOP",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_TYPE",
];

/// These go with the `PATH`, so a recorded value comes before the daemon's own.
pub const INSTALLATION: &[&str] = &[
    "XDG_CACHE_HOME",
    "XDG_CONFIG_DIRS",
    "XDG_CONFIG_HOME",
    "XDG_DATA_DIRS",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    // Container engines.
    "CONTAINER_CONNECTION",
    "CONTAINER_HOST",
    "DOCKER_API_VERSION",
    "DOCKER_CERT_PATH",
    "DOCKER_CONFIG",
    "DOCKER_CONTEXT",
    "DOCKER_HOST",
    "DOCKER_TLS_VERIFY",
    "KUBECONFIG",
    // Toolchains and their version managers.
    "ANDROID_HOME",
    "ANDROID_SDK_ROOT",
    "ASDF_DATA_DIR",
    "ASDF_DIR",
    "BUN_INSTALL",
    "CARGO_HOME",
    "CONDA_PREFIX",
    "DENO_DIR",
    "DEVELOPER_DIR",
    "DOTNET_ROOT",
    "FNM_DIR",
    "GEM_HOME",
    "GEM_PATH",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "MISE_DATA_DIR",
    "NVM_DIR",
    "PLAYWRIGHT_BROWSERS_PATH",
    "PNPM_HOME",
    "PYENV_ROOT",
    "RBENV_ROOT",
    "RUSTUP_HOME",
    "SDKROOT",
    "UV_CACHE_DIR",
    "UV_PYTHON_INSTALL_DIR",
    "UV_TOOL_DIR",
    "VIRTUAL_ENV",
    "VOLTA_HOME",
    // Certificate authorities.
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "UV_NATIVE_TLS",
];

/// Each names a file with all the certificate authorities that some programs trust.
pub const ALL_AUTHORITIES: [&str; 14] = [
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "CODEX_CA_CERTIFICATE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HEX_CACERTS_PATH",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "npm_config_cafile",
];

/// Each names a file with the authorities that a runtime trusts beside those that it was built with.
pub const FURTHER_AUTHORITIES: [&str; 2] = ["DENO_CERT", "NODE_EXTRA_CA_CERTS"];

/// Whether the variable names certificate authorities. npm reads its own in any case.
pub fn names_authorities(name: &str) -> bool {
    let mut all = ALL_AUTHORITIES.iter().chain(&FURTHER_AUTHORITIES).chain(&["SSL_CERT_DIR"]);
    all.any(|it| it.eq_ignore_ascii_case(name))
}

/// These lead a program to a proxy.
pub const PROXY: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

/// These name the hosts that a program reaches without the proxy. Where Node is told to use a proxy,
/// they must name that proxy itself. Node would otherwise pass the request that axios has made for the
/// proxy through it once more, and put the proxy's port into its URL.
pub const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// The names that `inherited_env` may have.
pub fn names() -> impl Iterator<Item = &'static str> {
    DESKTOP.into_iter().chain(INSTALLATION.iter().copied())
}

/// These choose an account, a cluster or a project, and people set them anew for each agent that they start.
pub const ACCOUNT: &[&str] = &[
    // AWS.
    "AWS_CONFIG_FILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_SDK_LOAD_CONFIG",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    // Azure.
    "ARM_SUBSCRIPTION_ID",
    "ARM_TENANT_ID",
    "AZURE_AUTHORITY_HOST",
    "AZURE_CLIENT_ID",
    "AZURE_CONFIG_DIR",
    "AZURE_SUBSCRIPTION_ID",
    "AZURE_TENANT_ID",
    // Google Cloud.
    "CLOUDSDK_ACTIVE_CONFIG_NAME",
    "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE",
    "CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT",
    "CLOUDSDK_COMPUTE_REGION",
    "CLOUDSDK_COMPUTE_ZONE",
    "CLOUDSDK_CONFIG",
    "CLOUDSDK_CORE_ACCOUNT",
    "CLOUDSDK_CORE_PROJECT",
    "GCLOUD_PROJECT",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_QUOTA_PROJECT",
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
    "GOOGLE_PROJECT",
    // Other clouds.
    "ALIBABA_CLOUD_PROFILE",
    "CF_HOME",
    "CLOUDFLARE_ACCOUNT_ID",
    "CLOUDFLARE_ENV",
    "DIGITALOCEAN_CONTEXT",
    "FLY_APP",
    "HCLOUD_CONTEXT",
    "HEROKU_APP",
    "NETLIFY_SITE_ID",
    "OCI_CLI_CONFIG_FILE",
    "OCI_CLI_PROFILE",
    "OCI_CONFIG_PROFILE",
    "OS_CLIENT_CONFIG_FILE",
    "OS_CLOUD",
    "SCW_PROFILE",
    "VERCEL_ORG_ID",
    "VERCEL_PROJECT_ID",
    // Clusters and container engines.
    "ARGOCD_SERVER",
    "CONTAINER_CONNECTION",
    "CONTAINER_HOST",
    "DOCKER_CERT_PATH",
    "DOCKER_CONFIG",
    "DOCKER_CONTEXT",
    "DOCKER_HOST",
    "DOCKER_TLS_VERIFY",
    "HELM_KUBECONTEXT",
    "HELM_NAMESPACE",
    "KUBECONFIG",
    "MINIKUBE_PROFILE",
    "NOMAD_ADDR",
    "NOMAD_NAMESPACE",
    // Infrastructure and vaults.
    "PULUMI_BACKEND_URL",
    "PULUMI_STACK",
    "TF_CLI_CONFIG_FILE",
    "TF_CLOUD_ORGANIZATION",
    "TF_WORKSPACE",
    "OP_ACCOUNT",
    "VAULT_ADDR",
    "VAULT_NAMESPACE",
    // Databases.
    "DATABRICKS_CONFIG_FILE",
    "DATABRICKS_CONFIG_PROFILE",
    "DATABRICKS_HOST",
    "MYSQL_HOST",
    "MYSQL_TCP_PORT",
    "PGDATABASE",
    "PGHOST",
    "PGPORT",
    "PGSERVICE",
    "PGSERVICEFILE",
    "PGUSER",
    "SNOWFLAKE_DEFAULT_CONNECTION_NAME",
    "SNOWFLAKE_HOME",
    // Forges and other services.
    "GH_CONFIG_DIR",
    "GH_HOST",
    "GH_REPO",
    "GITHUB_HOST",
    "GITLAB_HOST",
    "GLAB_CONFIG_DIR",
    "SENTRY_ORG",
    "SENTRY_PROJECT",
    "SF_TARGET_ORG",
];

/// Those of them that choose a container engine.
pub const CONTAINER_ENGINE: [&str; 4] =
    ["CONTAINER_CONNECTION", "CONTAINER_HOST", "DOCKER_CONTEXT", "DOCKER_HOST"];

/// Whether the variable only says where this machine's own engine is, which is no choice of an account.
pub fn is_local_engine(name: &str, value: &str) -> bool {
    CONTAINER_ENGINE.contains(&name) && (value.starts_with("unix:") || value.starts_with("npipe:"))
}

/// Whether the variable chooses the account in which a server acts.
pub fn chooses_account(name: &str) -> bool {
    ACCOUNT.contains(&name)
}
