//! Has clang work out the values of a source's macros.
//!
//! A *probe* is a line after the source that defines a constant with the type and the value of one
//! macro. It compiles only if the macro is a constant expression.

use std::collections::{HashMap, HashSet};

use regex_lite::Regex;

/// What the name of a probe's constant has before the macro's.
pub(crate) const PREFIX: &str = "__async_ze_macro_";
/// The file that clang's messages give for the probes.
const FILE: &str = "<probes>";

/// The macros without parameters that the source, its headers and `-D` leave defined, and that are
/// safe to probe. They are read from what `clang -E -dD` writes.
pub(crate) fn candidates(preprocessed: &str) -> Vec<String> {
    let (mut bodies, mut own) = (HashMap::new(), Vec::new());
    let mut is_own = false;
    for line in preprocessed.lines() {
        if let Some(marker) = line.strip_prefix("# ") {
            // The flag 3 marks a system's header, such as clang's own for OpenCL C.
            let (file, flags) = marker.rsplit_once('"').unwrap_or_default();
            is_own = !file.ends_with("\"<built-in>") && !flags.contains('3');
        } else if let Some(name) = line.strip_prefix("#undef ") {
            bodies.remove(name);
        } else if let Some(definition) = line.strip_prefix("#define ") {
            let end = definition.find([' ', '(']).unwrap_or(definition.len());
            let (name, body) = definition.split_at(end);
            bodies.insert(name, body);
            if is_own && body.starts_with(' ') && !body.trim().is_empty() {
                own.push(name);
            }
        }
    }
    let unruly = unruly(&bodies);
    let mut seen = HashSet::new();
    own.retain(|name| bodies.contains_key(name) && !unruly.contains(name) && seen.insert(*name));
    own.into_iter().map(String::from).collect()
}

/// The macros that may expand to more than one expression, and so could upset later probes.
fn unruly<'a>(bodies: &HashMap<&'a str, &'a str>) -> HashSet<&'a str> {
    let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut pending = Vec::new();
    for (&name, &body) in bodies {
        for word in body.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
            users.entry(word).or_default().push(name);
        }
        if !is_one_expression(body) {
            pending.push(name);
        }
    }
    let mut unruly = HashSet::new();
    while let Some(name) = pending.pop() {
        if unruly.insert(name) {
            pending.extend(users.get(name).into_iter().flatten());
        }
    }
    unruly
}

fn is_one_expression(body: &str) -> bool {
    let mut depth = 0;
    // Every second part is within the quotes of a character.
    for letter in body.split('\'').step_by(2).flat_map(str::chars) {
        match letter {
            '(' | '[' => depth += 1,
            ')' | ']' if depth > 0 => depth -= 1,
            ',' if depth > 0 => {}
            ')' | ']' | ',' | '{' | '}' | ';' | '"' => return false,
            _ => {}
        }
    }
    depth == 0
}

/// The text to put after the source. The probe of the n-th macro is on line n.
pub(crate) fn probes(macros: &[String]) -> String {
    let mut text = format!("\n\n#line 1 \"{FILE}\"\n");
    for name in macros {
        text += &format!("__constant __typeof__({name}) {PREFIX}{name} = ({name});\n");
    }
    text
}

/// Drops the macros whose probes clang's messages name, and says whether there were any.
pub(crate) fn drop_refused(macros: &mut Vec<String>, messages: &str) -> bool {
    let place = Regex::new(&format!(r"{FILE}:(\d+):")).expect("the pattern is valid");
    let refused: HashSet<usize> = (place.captures_iter(messages))
        .filter_map(|found| found[1].parse().ok())
        .collect();
    let (before, mut line) = (macros.len(), 0);
    macros.retain(|_| {
        line += 1;
        !refused.contains(&line)
    });
    macros.len() < before
}
