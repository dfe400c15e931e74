use std::fs;

use axum::Router;
use axum::extract::Request;
use axum::response::AppendHeaders;
use futures::future::join_all;
use gatepost_proto::ErrorCode;
use http::{StatusCode, header};
use tokio::net::TcpListener;

use super::*;
use crate::service::testing::*;

const METADATA: &str = r#"<Edmx Version="4.0"><DataServices><Schema Namespace="s"><EntityContainer Name="C">
    <EntitySet Name="Books" EntityType="s.T"/><EntitySet Name="Salaries" EntityType="s.T"/>
    </EntityContainer></Schema></DataServices></Edmx>"#;
const OPENAPI: &str = "{\"openapi\": \"3.0.0\", \"paths\": {\"/pets\": {\"get\": {}}}}";

/// A service on loopback under the label `erp`, whose root is `/root`.
struct Scene {
    rig: Rig,
    /// For each path, a status and either the body or where it redirects to.
    answers: Arc<Mutex<HashMap<&'static str, (u16, &'static str)>>>,
    /// The path of each request, and whether it had the credential.
    seen: Arc<Mutex<Vec<(String, bool)>>>,
}

impl Scene {
    /// `HOST` in `settings` stands for the service's origin.
    async fn new(settings: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = format!("http://{}", listener.local_addr().unwrap());
        let config = format!("[apis.erp]\nurl = 'HOST/root?tenant=1'\nbearer = 'key'\n{settings}");
        let rig = Rig::new(&config.replace("HOST", &host));
        let scene = Self { rig, answers: Arc::default(), seen: Arc::default() };
        let (answers, seen) = (scene.answers.clone(), scene.seen.clone());
        let answer = async move |request: Request| {
            let path = request.uri().path();
            seen.lock()
                .push((path.to_owned(), request.headers().contains_key(header::AUTHORIZATION)));
            let (status, text) = answers.lock().get(path).copied().unwrap_or((404, ""));
            let location = AppendHeaders((status == 302).then_some((header::LOCATION, text)));
            (StatusCode::from_u16(status).unwrap(), location, text)
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        scene
    }

    fn answer(&self, path: &'static str, status: u16, text: &'static str) {
        self.answers.lock().insert(path, (status, text));
    }

    fn api(&self) -> Arc<Definition> {
        self.rig.config.get().label(&name("erp")).unwrap().clone()
    }

    async fn describe(&self) -> Result<String> {
        self.rig.descriptions.describe(&self.api(), None, &|name| name == "GET:/Salaries").await
    }

    fn requests(&self) -> usize {
        self.seen.lock().len()
    }

    fn file(&self) -> PathBuf {
        self.rig.descriptions.file_of(&Origin::of(&self.api()).unwrap())
    }

    fn change_file(&self, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.file()).unwrap();
        change(&mut bytes);
        fs::write(self.file(), bytes).unwrap();
    }

    fn make_old(&self) {
        self.change_file(|bytes| bytes[32..40].fill(0));
    }
}

#[tokio::test]
async fn racing_callers_share_one_fetch_which_is_kept_until_the_label_goes() {
    let scene = Scene::new("").await;
    scene.answer("/root/$metadata", 200, METADATA);
    let descriptions = &scene.rig.descriptions;
    let api = scene.api();
    assert_eq!((descriptions.known_version(&api).await, scene.requests()), (None, 0));
    for text in join_all((0..8).map(|_| scene.describe())).await {
        let text = text.unwrap();
        assert!(text.contains("Books") && !text.contains("Salaries"), "{text}");
    }
    descriptions.labels.lock().clear();
    assert!(descriptions.navigations(&api).await.unwrap().is_some());
    assert_eq!(descriptions.known_version(&api).await, Some(ODataVersion::V4));
    assert_eq!(*scene.seen.lock(), [("/root/$metadata".to_owned(), true)]);

    let file = scene.file();
    assert!(file.exists());
    // A fixed credential has no sign-in to end, and its description goes all the same.
    let _ = scene.rig.labels.logout(&name("erp")).await;
    assert!(!file.exists());
    scene.describe().await.unwrap();
    assert!(file.exists());
    scene.rig.labels.remove(&name("erp")).await.unwrap();
    assert!(!file.exists());
}

#[tokio::test]
async fn that_there_is_none_is_remembered_and_a_failure_is_not() {
    let scene = Scene::new("").await;
    for (status, code) in [
        (401, ErrorCode::CredentialRejected),
        (403, ErrorCode::ServerError),
        (503, ErrorCode::ServerUnavailable),
    ] {
        scene.answer("/root/$metadata", status, "");
        assert_eq!(failure(scene.describe().await).code, code);
    }
    for (status, body) in [(404, ""), (200, "<html>")] {
        scene.answer("/root/$metadata", status, body);
        let before = scene.requests();
        assert!(scene.describe().await.unwrap().contains("erp_read and erp_write still work"));
        assert!(scene.rig.descriptions.navigations(&scene.api()).await.unwrap().is_none());
        assert_eq!(scene.requests(), before + 1);
        scene.make_old();
    }
}

#[tokio::test]
async fn an_old_description_is_renewed_and_stays_while_the_service_is_down() {
    let scene = Scene::new("").await;
    scene.answer("/root/$metadata", 200, METADATA);
    let text = scene.describe().await.unwrap();
    scene.make_old();
    scene.describe().await.unwrap();
    assert_eq!(scene.requests(), 2);

    scene.make_old();
    scene.answer("/root/$metadata", 503, "");
    assert_eq!([scene.describe().await.unwrap(), scene.describe().await.unwrap()], [&*text; 2]);
    assert_eq!(scene.requests(), 3);
}

#[tokio::test]
async fn a_damaged_file_is_fetched_anew() {
    let scene = Scene::new("").await;
    scene.answer("/root/$metadata", 200, METADATA);
    let text = scene.describe().await.unwrap();
    let damages: [fn(&mut Vec<u8>); 3] =
        [|it| it.truncate(48), |it| it[0] ^= 1, |it| it[48..].fill(0)];
    for damage in damages {
        scene.change_file(damage);
        assert_eq!(scene.describe().await.unwrap(), text);
    }
    assert_eq!(scene.requests(), 4);
}

#[tokio::test]
async fn the_credential_goes_only_as_far_as_every_hop_was_under_the_root() {
    let scene = Scene::new("openapi = 'HOST/root/spec'").await;
    scene.answer("/root/spec", 302, "/docs");
    scene.answer("/docs", 302, "/root/real");
    scene.answer("/root/real", 200, OPENAPI);
    assert!(scene.describe().await.unwrap().contains("GET /pets"));
    let signed_in = || Vec::from_iter(scene.seen.lock().drain(..).map(|(_, it)| it));
    assert_eq!(signed_in(), [true, false, false]);

    scene.answer("/root/$metadata", 302, "/docs");
    assert!(scene.rig.descriptions.navigations(&scene.api()).await.is_err());
    assert_eq!(signed_in(), [true]);
}

#[tokio::test]
async fn a_file_is_read_again_when_it_has_changed() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("api.json");
    let scene = Scene::new(&format!("openapi = '{}'", path.display())).await;
    assert_eq!(failure(scene.describe().await).code, ErrorCode::InvalidConfig);
    for things in ["pets", "plants"] {
        fs::write(&path, OPENAPI.replace("pets", things)).unwrap();
        assert!(scene.describe().await.unwrap().contains(things));
    }
    assert_eq!(scene.requests(), 0);
}
