//! Lateness against CPU use, as an SVG file with a panel for each length of kernel.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use crate::common::contest::Figures;

const COLOURS: [RGBColor; 4] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(110, 110, 110),
];
const FONT: (&str, i32) = ("sans-serif", 16);

pub fn draw(
    path: &Path,
    device: &str,
    names: [&str; 4],
    panels: &[(&str, [Figures; 4])],
) -> Result<()> {
    let page = SVGBackend::new(path, (960, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    let title = format!(
        "Awaiting one kernel on {device}: dots are medians, lines reach the 99th percentile"
    );
    let (charts, legend) = page
        .titled(&title, ("sans-serif", 18))?
        .split_vertically(340);

    for (area, (duration, figures)) in charts.split_evenly((1, panels.len())).iter().zip(panels) {
        let latest = figures
            .iter()
            .map(|figures| figures.p99)
            .fold(1.0, f64::max);
        let mut chart = ChartBuilder::on(area)
            .caption(format!("kernels of {duration}"), FONT)
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(62)
            .build_cartesian_2d(-4.0..110.0, 0.0..latest * 1.05)?;
        let whole = |value: &f64| format!("{value:.0}");
        (chart
            .configure_mesh()
            .max_light_lines(0)
            .x_labels(6)
            .y_labels(6))
        .bold_line_style(BLACK.mix(0.1))
        .label_style(FONT)
        .x_label_formatter(&whole)
        .y_label_formatter(&whole)
        .x_desc("CPU use, % of a core")
        .y_desc("lateness, µs")
        .draw()?;
        let present = figures
            .iter()
            .zip(COLOURS)
            .filter(|(figures, _)| !figures.median.is_nan());
        for (&Figures { median, p99, cpu }, colour) in present {
            let area = chart.plotting_area();
            area.draw(&PathElement::new(
                [(cpu, median), (cpu, p99)],
                colour.stroke_width(2),
            ))?;
            area.draw(&Circle::new((cpu, median), 6, colour.filled()))?;
        }
    }

    let mut left = 70;
    for (name, colour) in names.into_iter().zip(COLOURS) {
        legend.draw(&Circle::new((left, 14), 6, colour.filled()))?;
        legend.draw(&Text::new(name, (left + 12, 8), FONT))?;
        left += 60 + 7 * name.len() as i32;
    }
    Ok(page.present()?)
}
