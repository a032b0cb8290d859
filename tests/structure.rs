//! No files of `src` import each other in a circle, and no type has methods in more than three.
//!
//! A file imports another if it names an item that is defined there, by whatever re-export. Code under
//! every `cfg` counts, except `cfg(test)`. Items that a macro defines are not seen.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::{fs, mem};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, Type, UseTree, Visibility};

const MAX_FILES_PER_TYPE: usize = 3;

/// A path such as `super::file::Item`, as its segments.
type Name = Vec<String>;
/// The text of a file of `src`, if it exists.
type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
struct Module {
    file: String,
    defined: BTreeSet<String>,
    /// What each `use` brings in, and under which name. That of a glob is `*`.
    imports: Vec<(String, Name)>,
    re_exports: Vec<Name>,
    /// The paths in its code and in its private `use` items.
    mentions: BTreeSet<Name>,
    types_with_methods: Vec<Name>,
}

/// Fills in one module, and those that it declares.
struct Reader<'a> {
    read: Read<'a>,
    modules: &'a mut BTreeMap<Name, Module>,
    path: Name,
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.path.clone()).or_default()
    }

    fn read_file(&mut self, candidates: &[String]) {
        let found = candidates.iter().find_map(|file| Some((file, (self.read)(file)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("none of {candidates:?} exists"));
        self.module().file.clone_from(file);
        self.visit_file(&syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}")));
    }

    fn read_use(&mut self, tree: &UseTree, prefix: &[String], is_public: bool) {
        let with = |last: &syn::Ident| match last.to_string() {
            last if last == "self" && !prefix.is_empty() => prefix.to_vec(),
            last => [prefix, &[last]].concat(),
        };
        let (name, path) = match tree {
            UseTree::Path(path) => return self.read_use(&path.tree, &with(&path.ident), is_public),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.read_use(tree, prefix, is_public));
            }
            UseTree::Name(name) => (with(&name.ident).pop().unwrap(), with(&name.ident)),
            UseTree::Rename(rename) => (rename.rename.to_string(), with(&rename.ident)),
            UseTree::Glob(_) => ("*".to_owned(), prefix.to_vec()),
        };
        let module = self.module();
        module.imports.push((name, path.clone()));
        if is_public {
            module.re_exports.push(path);
        } else {
            module.mentions.insert(path);
        }
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.into_iter().any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn segments(path: &syn::Path) -> Name {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Union(item) => (&item.attrs, Some(&item.ident)),
            Item::Impl(item) => (&item.attrs, None),
            Item::Mod(item) => (&item.attrs, None),
            Item::Use(item) => (&item.attrs, None),
            _ => return,
        };
        if !is_for_tests(attributes) {
            self.module().defined.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let file = self.module().file.clone();
        self.path.push(item.ident.to_string());
        if item.content.is_some() {
            self.module().file = file;
            visit::visit_item_mod(self, item);
        } else {
            let stem = self.path.join("/");
            self.read_file(&[format!("{stem}.rs"), format!("{stem}/mod.rs")]);
        }
        self.path.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if item.leading_colon.is_none() {
            self.read_use(&item.tree, &[], !matches!(item.vis, Visibility::Inherited));
        }
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let Type::Path(own_type) = &*item.self_ty
            && item.trait_.is_none()
            && item.items.iter().any(|item| matches!(item, ImplItem::Fn(_)))
        {
            self.module().types_with_methods.push(segments(&own_type.path));
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.module().mentions.insert(segments(path));
        }
        visit::visit_path(self, path);
    }

    /// A macro's arguments have no grammar, so this takes whatever looks like `a::b`.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut paths, mut colons) = (Vec::<Name>::new(), 0);
        for token in tokens.clone() {
            let colons_before = mem::take(&mut colons);
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons = colons_before + 1,
                TokenTree::Ident(word) => match paths.last_mut() {
                    Some(path) if colons_before == 2 => path.push(word.to_string()),
                    _ => paths.push(vec![word.to_string()]),
                },
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
        }
        self.module().mentions.extend(paths.into_iter().filter(|path| path.len() > 1));
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Module(Name),
    Item(Name, String),
}

struct Crate(BTreeMap<Name, Module>);

impl Crate {
    fn read(read: Read<'_>) -> Self {
        let mut modules = BTreeMap::new();
        Reader { read, modules: &mut modules, path: Vec::new() }.read_file(&["lib.rs".to_owned()]);
        Self(modules)
    }

    /// What `path` may mean in module `from`: nothing for another crate, and more than one thing
    /// where `cfg` chooses. `open` holds the lookups under way, since globs may lead in a circle.
    fn resolve(&self, from: &Name, path: &[String], open: &[(&Name, &str)]) -> Vec<Target> {
        path.iter().fold(vec![Target::Module(from.clone())], |targets, segment| {
            let step = |target| match (target, segment.as_str()) {
                (Target::Module(_), "crate") => vec![Target::Module(Vec::new())],
                (Target::Module(at), "super") => vec![Target::Module(at[..at.len() - 1].to_vec())],
                (Target::Module(at), name) if name != "self" => self.look_up(&at, name, open),
                (same, _) => vec![same],
            };
            targets.into_iter().flat_map(step).collect()
        })
    }

    fn look_up(&self, at: &Name, name: &str, open: &[(&Name, &str)]) -> Vec<Target> {
        let (module, child) = (&self.0[at], [&at[..], &[name.to_owned()]].concat());
        let mut found =
            Vec::from_iter(self.0.contains_key(&child).then_some(Target::Module(child)));
        if module.defined.contains(name) {
            found.push(Target::Item(at.clone(), name.to_owned()));
        }
        if open.contains(&(at, name)) {
            return found;
        }
        let open = [open, &[(at, name)]].concat();
        let imported_as = |name| module.imports.iter().filter(move |import| import.0 == name);
        found.extend(imported_as(name).flat_map(|(_, path)| self.resolve(at, path, &open)));
        if found.is_empty() && imported_as(name).next().is_none() {
            for (_, glob) in imported_as("*") {
                for target in self.resolve(at, glob, &open) {
                    if let Target::Module(source) = target {
                        found.extend(self.look_up(&source, name, &open));
                    }
                }
            }
        }
        found
    }

    /// The items that `path` may mean, each as its module and name.
    fn items(&self, from: &Name, path: &Name) -> impl Iterator<Item = (Name, String)> + use<> {
        self.resolve(from, path, &[]).into_iter().filter_map(|target| match target {
            Target::Item(module, name) => Some((module, name)),
            Target::Module(_) => None,
        })
    }

    /// For each file, the files that it imports and the items that it takes from them.
    fn imports(&self) -> BTreeMap<&str, BTreeMap<&str, BTreeSet<String>>> {
        let mut imports = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
        for (at, module) in &self.0 {
            let of_file = imports.entry(module.file.as_str()).or_default();
            let re_exported = module.re_exports.iter().flat_map(|path| self.items(at, path));
            let mentioned = module.mentions.iter().flat_map(|path| self.items(at, path));
            for (home, name) in mentioned.chain(re_exported.filter(|item| !item.0.starts_with(at)))
            {
                let file = self.0[&home].file.as_str();
                if file != module.file {
                    of_file.entry(file).or_default().insert(name);
                }
            }
        }
        imports
    }

    /// The shortest circle through each file that is in one.
    fn circles(&self) -> BTreeSet<String> {
        let imports = self.imports();
        let shortest_circle = |start| {
            let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
            while let Some(route) = routes.pop_front() {
                let next = &imports[route[route.len() - 1]];
                if next.contains_key(start) {
                    return Some(route);
                }
                let unseen = next.keys().filter(|&&file| seen.insert(file));
                routes.extend(unseen.map(|&file| [&route[..], &[file]].concat()));
            }
            None
        };
        let describe = |mut circle: Vec<&str>| {
            let first = (0..circle.len()).min_by_key(|&index| circle[index]).unwrap();
            circle.rotate_left(first);
            let steps = circle.iter().zip(circle.iter().cycle().skip(1)).map(|(from, to)| {
                format!(" -> {to} ({})", Vec::from_iter(imports[from][to].clone()).join(", "))
            });
            format!("{}{}", circle[0], String::from_iter(steps))
        };
        imports.keys().copied().filter_map(shortest_circle).map(describe).collect()
    }

    fn scattered_types(&self) -> BTreeSet<String> {
        let mut files = BTreeMap::<_, BTreeSet<&str>>::new();
        for (at, module) in &self.0 {
            for item in module.types_with_methods.iter().flat_map(|path| self.items(at, path)) {
                files.entry(item).or_default().insert(&module.file);
            }
        }
        let scattered = files.into_iter().filter(|(_, files)| files.len() > MAX_FILES_PER_TYPE);
        scattered
            .map(|((_, name), files)| format!("{name}: {}", Vec::from_iter(files).join(", ")))
            .collect()
    }
}

fn this_crate() -> Crate {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    Crate::read(&|file| fs::read_to_string(src.join(file)).ok())
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = Vec::from_iter(this_crate().circles());
    assert!(circles.is_empty(), "files import each other:\n{}", circles.join("\n"));
}

#[test]
fn no_type_has_methods_in_more_than_three_files() {
    let types = Vec::from_iter(this_crate().scattered_types());
    assert!(types.is_empty(), "methods are in too many files:\n{}", types.join("\n"));
}

/// A crate in which `b.rs` imports `A` from `parent/a.rs`, which also has this code.
fn sample(code: &str) -> Crate {
    let a = format!("pub struct A; {code}");
    let files = BTreeMap::from([
        ("lib.rs", "mod parent; mod b; mod c; mod d; pub use parent::*; pub use b::B as Renamed;"),
        ("parent/mod.rs", "mod a; pub use a::A; pub const LIMIT: u8 = 1;"),
        ("parent/a.rs", &a),
        ("b.rs", "use crate::A; pub struct B; pub fn run() {} impl A { fn b() {} }"),
        ("c.rs", "pub struct C(crate::b::B); impl crate::parent::A { fn c() {} }"),
        ("d.rs", "use super::A as Other; impl Other { fn d() {} }"),
    ]);
    Crate::read(&|file| files.get(file).map(|text| text.to_string()))
}

#[test]
fn the_check_finds_a_circle_however_it_is_spelled() {
    for code in [
        "use crate::b::B;",
        "use super::super::{Renamed as _};",
        "pub use crate::b::B;",
        "use crate::b::{self}; type T = Vec<b::B>;",
        "use crate::*; fn f(_: Renamed) {}",
        "fn f() { use crate::b::B; }",
        "fn f() { assert!(x == (crate::b::B::new())); }",
        "#[cfg(unix)] mod inner { impl Clone for crate::Renamed {} }",
    ] {
        let circles = Vec::from_iter(sample(code).circles());
        assert_eq!(circles, ["b.rs -> parent/a.rs (A) -> b.rs (B)"], "{code}");
    }
    let circles = Vec::from_iter(sample("use crate::c::C;").circles());
    assert!(circles.contains(&"b.rs -> parent/a.rs (A) -> c.rs (C) -> b.rs (B)".to_owned()));
}

#[test]
fn the_check_allows_re_exports_tests_and_other_crates() {
    for code in [
        "use super::LIMIT;",
        "#[cfg(test)] mod tests { use crate::b::B; }",
        "use ::b::B; fn f() { b::run() }",
        "/// See [`crate::b::B`].\nfn f() {}",
    ] {
        assert_eq!(sample(code).circles(), BTreeSet::new(), "{code}");
    }
}

#[test]
fn the_check_counts_the_files_with_inherent_methods() {
    let scattered = |code| Vec::from_iter(sample(code).scattered_types());
    assert_eq!(scattered("impl A { fn a() {} }"), ["A: b.rs, c.rs, d.rs, parent/a.rs"]);
    assert_eq!(scattered("impl Drop for A { fn drop(&mut self) {} }"), [""; 0]);
}
