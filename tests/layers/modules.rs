//! The modules of a crate, and which of them use which.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub type Module = Vec<String>;

/// Each module's code, without its comments and tests.
pub struct Crate(pub BTreeMap<Module, String>);

impl Crate {
    pub fn read(directory: &str) -> Self {
        let mut modules = BTreeMap::new();
        read(Path::new(directory), &[], &mut modules);
        Self(modules)
    }

    /// For each module, the other modules that define what it names. A re-export is no use, and
    /// whoever names one uses the module behind it.
    pub fn uses(&self) -> BTreeSet<(Module, Module)> {
        let named =
            |module: &Module| self.paths(module).into_iter().filter(|(_, is_export)| !is_export);
        let uses = self.0.keys().flat_map(|module| {
            named(module).map(|(path, _)| (module.clone(), self.home_of(&path)))
        });
        uses.filter(|(user, used)| user != used).collect()
    }

    fn home_of(&self, path: &[String]) -> Module {
        let known = (0..=path.len()).rfind(|&end| self.0.contains_key(&path[..end])).unwrap();
        let (module, rest) = (path[..known].to_vec(), &path[known..]);
        let Some(name) = rest.first().filter(|name| *name != "*") else { return module };
        let exports = self.paths(&module).into_iter().filter(|(_, is_export)| *is_export);
        let mut homes = exports.filter_map(|(mut export, _)| {
            let last = export.pop()?;
            let home =
                (last == *name || last == "*").then(|| self.home_of(&[&export, rest].concat()))?;
            (last == *name || home != export || self.defines(&home, name)).then_some(home)
        });
        homes.next().unwrap_or(module)
    }

    fn defines(&self, module: &Module, name: &str) -> bool {
        let words =
            Vec::from_iter(self.0[module].split(|c: char| !c.is_alphanumeric() && c != '_'));
        let kinds = ["const", "enum", "fn", "static", "struct", "trait", "type"];
        words.windows(2).any(|pair| kinds.contains(&pair[0]) && pair[1] == name)
    }

    /// Each path into the crate that a module has, and whether it stands in a `pub use`.
    fn paths(&self, module: &Module) -> Vec<(Module, bool)> {
        let mut found = Vec::new();
        scan(self.0[module].parse().unwrap(), &[], false, &mut found);
        let absolute = |path: &[String]| {
            let ups = path.iter().take_while(|segment| *segment == "super").count();
            let child = [&module[..], &path[..1]].concat();
            match &*path[0] {
                "crate" => Some(path[1..].to_vec()),
                "self" => Some([module, &path[1..]].concat()),
                "super" => {
                    Some([&module[..module.len().saturating_sub(ups)], &path[ups..]].concat())
                }
                _ => self.0.contains_key(&child).then(|| [module, path].concat()),
            }
        };
        let within = |(path, is_export): (Module, bool)| {
            Some((absolute(&path)?.into_iter().filter(|it| it != "self").collect(), is_export))
        };
        found.into_iter().filter_map(within).collect()
    }
}

fn read(directory: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let module = match path.file_stem().unwrap().to_str().unwrap() {
            "fuzz" | "openapi" | "testing" | "tests" => continue,
            "lib" | "mod" => parent.to_vec(),
            "unix" | "windows" if path.is_dir() => [parent, &["os".to_owned()]].concat(),
            name => [parent, &[name.to_owned()]].concat(),
        };
        if path.is_dir() {
            read(&path, &module, modules);
        } else if path.extension().is_some_and(|kind| kind == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("\nmod tests {").next().unwrap().lines();
            let code = lines.filter(|line| !line.trim_start().starts_with("//"));
            modules.entry(module).or_default().extend(code.flat_map(|line| [line, "\n"]));
        }
    }
}

/// Finds the paths of two segments or more, in braces and in macros too.
fn scan(tokens: TokenStream, prefix: &[String], exports: bool, found: &mut Vec<(Module, bool)>) {
    let (mut path, mut colons, mut is_export, mut is_public) = (prefix.to_vec(), 2, exports, false);
    for token in tokens.into_iter().chain(";".parse::<TokenStream>().unwrap()) {
        let (text, goes_on) = (token.to_string(), colons == 2);
        match token {
            TokenTree::Punct(_) if text == ":" => {
                colons += 1;
                continue;
            }
            TokenTree::Ident(_) | TokenTree::Punct(_) if goes_on && !",;<".contains(&text) => {
                path.push(text.clone())
            }
            TokenTree::Group(group)
                if goes_on && group.delimiter() == Delimiter::Brace && !path.is_empty() =>
            {
                scan(group.stream(), &std::mem::take(&mut path), is_export, found);
            }
            token => {
                found.extend((path.len() > 1.max(prefix.len())).then(|| (path.clone(), is_export)));
                path = prefix.to_vec();
                match token {
                    TokenTree::Ident(_) => path.push(text.clone()),
                    TokenTree::Group(group) => scan(group.stream(), &[], false, found),
                    _ => {}
                }
            }
        }
        colons = if text == "," { 2 } else { 0 };
        is_export = exports || text != ";" && (is_export || is_public && text == "use");
        is_public = text == "pub" || is_public && text.starts_with('(');
    }
}
