//! Draws the SVG chart of transfer rate against size.

use std::path::Path;

use plotters::prelude::*;

use crate::Result;
use crate::sweep::size_name;

/// The curves' colours, chosen to be distinct for readers with red-green colour blindness.
const COLOURS: [RGBColor; 4] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(230, 180, 0),
    RGBColor(140, 140, 140),
];
const FONT: &str = "sans-serif";

pub struct Curve {
    pub name: &'static str,
    /// Each transfer size in bytes, with its rate in GB/s.
    pub rates: Vec<(usize, f64)>,
}

/// Writes the chart to `path`, with uploads on the left and downloads on the right.
pub fn draw(path: &Path, machine: &str, ways: &[Vec<Curve>; 2]) -> Result<()> {
    let points = || ways.iter().flatten().flat_map(|curve| &curve.rates);
    let last_power = points().map(|&(bytes, _)| bytes.ilog2()).max().unwrap_or(0);
    let top = points().map(|&(_, rate)| rate).fold(0.0, f64::max) * 1.05;

    let page = SVGBackend::new(path, (1000, 420)).into_drawing_area();
    page.fill(&WHITE)?;
    let panels = page.titled(machine, (FONT, 16))?.split_evenly((1, 2));
    for ((panel, curves), title) in panels.iter().zip(ways).zip(["Up", "Down"]) {
        let powers = (2..last_power.max(3)).with_key_points((2..=last_power).step_by(6).collect());
        let mut chart = ChartBuilder::on(panel)
            .caption(title, (FONT, 18))
            .margin(8)
            .margin_right(24)
            .x_label_area_size(28)
            .y_label_area_size(48)
            .build_cartesian_2d(powers, 0.0..top)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style((FONT, 15))
            .x_label_formatter(&|&power| size_name(1 << power))
            .y_label_formatter(&|rate| format!("{rate:.0}"))
            .y_desc("GB/s")
            .draw()?;
        for (curve, colour) in curves.iter().zip(COLOURS) {
            let (points, style) = (curve.rates.iter(), colour.stroke_width(2));
            let line = LineSeries::new(points.map(|&(bytes, rate)| (bytes.ilog2(), rate)), style);
            let sample = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style);
            chart.draw_series(line)?.label(curve.name).legend(sample);
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperLeft)
            .label_font((FONT, 15))
            .background_style(WHITE)
            .draw()?;
    }
    let written = page.present();
    written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    println!("The chart is {}", path.display());
    Ok(())
}
