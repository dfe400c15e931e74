use std::fs;

use super::*;

/// A second real provider. Its issuer has a path, and its login page is a script that uses a JSON API.
pub struct Glewlwyd {
    pub issuer: String,
    api: String,
    browser: Browser,
    running: Running,
}

impl Glewlwyd {
    pub fn start(home: &Home) -> Self {
        let (port, database) = (free_port(), home.path("glewlwyd.db"));
        let schema = component("glewlwyd/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3");
        let connection = rusqlite::Connection::open(&database).unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
        connection.execute_batch(&fs::read_to_string(schema).unwrap()).unwrap();

        fs::create_dir(home.path("no-modules")).unwrap();
        let modules = component("glewlwyd/usr/lib/glewlwyd");
        let config = format!(
            r#"port={port} bind_address="127.0.0.1" external_url="http://127.0.0.1:{port}"
            login_url="login.html" api_prefix="api" cookie_secure=0 log_mode="console" log_level="DEBUG"
            hash_algorithm="SHA512" database={{ type="sqlite3" path="{database}" }}
            user_module_path="{modules}/user" client_module_path="{modules}/client"
            user_auth_scheme_module_path="{modules}/scheme" plugin_module_path="{modules}/plugin"
            user_middleware_module_path="{}""#,
            home.path("no-modules")
        );
        let config = format!("--config-file={}", home.write("glewlwyd.conf", config));
        let mut running =
            Running::start(home.program(&component("glewlwyd/usr/bin/glewlwyd")).arg(config));
        let api = format!("http://127.0.0.1:{port}/api");
        wait_until("glewlwyd", || {
            assert!(!running.has_exited(), "{}", running.stdout());
            Web::default().try_send("GET", &api, &[], "").is_ok()
        });

        let issuer = format!("{api}/oidc");
        let mut provider = Self { issuer, api, browser: Browser::default(), running };
        provider.set_up();
        provider
    }

    fn set_up(&mut self) {
        self.send("POST", "/auth/", json!({ "username": "admin", "password": "password" }));
        let parameters = json!({
            "iss": self.issuer, "jwt-type": "sha", "jwt-key-size": "256", "key": "k".repeat(32),
            "access-token-duration": 3600, "refresh-token-duration": 86400, "code-duration": 600,
            "refresh-token-one-use": "always", "allow-non-oidc": true, "pkce-allowed": true,
            "auth-type-code-enabled": true, "auth-type-client-enabled": true,
            "auth-type-refresh-enabled": true, "auth-type-device-enabled": true,
            "device-authorization-expiration": 600, "device-authorization-interval": 1,
            "introspection-revocation-allowed": true, "introspection-revocation-allow-target-client": true,
            "register-client-allowed": true, "register-client-credentials-scope": ["notes"],
        });
        self.send(
            "POST",
            "/mod/plugin/",
            json!({ "module": "oidc", "name": "oidc", "parameters": parameters }),
        );
        self.send("POST", "/scope/", json!({ "name": "notes", "password_required": true }));
        let machine = json!({
            "client_id": "machine", "confidential": true, "client_secret": "machine-secret",
            "authorization_type": ["client_credentials"], "scope": ["notes"],
            "token_endpoint_auth_method": ["client_secret_basic"],
        });
        self.send("POST", "/client/", machine);
        let alice = json!({ "username": "alice", "password": "wonderland", "scope": ["notes", "openid", "g_profile"] });
        self.send("POST", "/user/", alice);
        self.browser = Browser::default();
        self.send("POST", "/auth/", json!({ "username": "alice", "password": "wonderland" }));
    }

    /// Does what the login page does for a person who agrees.
    pub fn sign_in(&mut self, url: &str) {
        let page = self.browser.send("GET", url, "text/plain", "");
        let asked = query_of(page.header("location").unwrap_or_else(|| panic!("{page:?}")));
        let grant = format!("/auth/grant/{}", asked["client_id"]);
        self.send("PUT", &grant, json!({ "scope": asked["scope"] }));
        self.browser.sign_in(&format!("{}&g_continue", asked["callback_url"]));
    }

    pub fn accepts(&self, token: &str) -> bool {
        Web::default().status_with(&format!("{}/userinfo", self.issuer), token) == 200
    }

    /// Ends the person's grants, as they can on their profile page.
    pub fn disable_refresh_tokens(&mut self) {
        for token in items(&self.send("GET", "/oidc/token", Value::Null).json()) {
            let hash: String =
                url::form_urlencoded::byte_serialize(string(&token["token_hash"]).as_bytes())
                    .collect();
            if token["enabled"] == true {
                self.send("DELETE", &format!("/oidc/token/{hash}"), Value::Null);
            }
        }
    }

    #[track_caller]
    fn send(&mut self, method: &str, path: &str, body: Value) -> Reply {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply =
            self.browser.send(method, &format!("{}{path}", self.api), "application/json", &body);
        assert_eq!(reply.status, 200, "{path}: {}\n{}", reply.body, self.running.stdout());
        reply
    }
}
