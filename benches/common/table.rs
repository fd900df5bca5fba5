//! Goals, and the table of how near they are.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most that a cost may grow, over any range of sizes, and still be called flat.
pub const FLAT: Target = Target::RatioAtMost(1.5);

#[derive(Clone, Copy)]
pub enum Target {
    /// The row is only for information.
    None,
    RatioAtMost(f64),
    RatioAtLeast(f64),
    /// A bound on our own figure, whatever the baseline's.
    AtMost(f64),
    /// A bound on our figure less the baseline's.
    ExcessAtMost(f64),
}

impl Target {
    /// The target, if it applies to this device.
    pub fn only_if(self, applies: bool) -> Self {
        if applies { self } else { Self::None }
    }

    fn is_met(self, ours: f64, baseline: f64) -> Option<bool> {
        let margin = match self {
            Self::None => f64::NAN,
            Self::RatioAtMost(ratio) => ratio * baseline - ours,
            Self::RatioAtLeast(ratio) => ours - ratio * baseline,
            Self::AtMost(most) => most - ours,
            Self::ExcessAtMost(most) => baseline + most - ours,
        };
        (!margin.is_nan()).then_some(margin >= 0.0)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => write!(f, "none"),
            Self::RatioAtMost(ratio) => write!(f, "ratio <= {ratio:.2}"),
            Self::RatioAtLeast(ratio) => write!(f, "ratio >= {ratio:.2}"),
            Self::AtMost(most) => write!(f, "ours <= {most}"),
            Self::ExcessAtMost(most) => write!(f, "ours <= baseline + {most}"),
        }
    }
}

/// What is measured with its unit, what the baseline is, and the target.
pub type Goal<'a> = (&'a str, &'a str, Target);

/// Our figure and the baseline's. NaN stands for one that could not be measured.
pub type Pair = [f64; 2];

#[derive(Serialize, Deserialize)]
pub struct Row {
    name: String,
    ours: Option<f64>,
    baseline: Option<f64>,
    ratio: Option<f64>,
    target: String,
    met: Option<bool>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Table(pub Vec<Row>);

impl Table {
    pub fn add(&mut self, (what, against, target): Goal<'_>, [ours, baseline]: Pair) {
        let known = |value: f64| value.is_finite().then_some(value);
        self.0.push(Row {
            name: format!("{what} [{against}]"),
            ours: known(ours),
            baseline: known(baseline),
            ratio: known(ours / baseline),
            target: target.to_string(),
            met: target.is_met(ours, baseline),
        });
    }

    /// Adds a row for each goal, which stays empty without a `rig` to measure on.
    pub fn measure<R, const N: usize>(
        &mut self,
        rig: Option<R>,
        goals: [Goal<'_>; N],
        measure: impl FnOnce(R) -> [Pair; N],
    ) {
        let pairs = rig.map_or([[f64::NAN; 2]; N], measure);
        std::iter::zip(goals, pairs).for_each(|(goal, pair)| self.add(goal, pair));
    }
}

/// Three significant digits, and never an exponent.
fn figure(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 3.0) as usize;
    if value == 0.0 {
        "0".into()
    } else {
        format!("{value:.decimals$}")
    }
}

/// In Markdown, with its columns aligned.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = [
            "What [baseline]",
            "Ours",
            "Baseline",
            "Ratio",
            "Target",
            "Met",
        ];
        let mut lines = vec![head.map(String::from)];
        lines.extend(self.0.iter().map(|row| {
            let [ours, baseline] =
                [row.ours, row.baseline].map(|v| v.map_or("absent".into(), figure));
            let ratio = row
                .ratio
                .map_or(String::new(), |ratio| format!("{ratio:.2}"));
            let met = row.met.map_or("", |met| if met { "yes" } else { "NO" });
            [
                row.name.clone(),
                ours,
                baseline,
                ratio,
                row.target.clone(),
                met.into(),
            ]
        }));
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
        let widths @ [a, b, c, d, e, g] = std::array::from_fn(|column| width(column).unwrap_or(0));
        lines.insert(1, widths.map(|width| "-".repeat(width)));
        for [name, ours, baseline, ratio, target, met] in &lines {
            writeln!(
                f,
                "| {name:a$} | {ours:>b$} | {baseline:>c$} | {ratio:>d$} | {target:e$} | {met:g$} |"
            )?;
        }
        Ok(())
    }
}
