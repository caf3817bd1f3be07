//! Centred cross-products of the columns and the outcome: all that a Gaussian fit needs of the
//! rows. They are gathered in one pass, without a copy of the data, and they add across samples.

use ndarray::ArrayViewMut2;

use super::dense::{Dense, with_lines};
use super::picked::{Picked, landmarks};
use super::{Design, Projection, Scaling, Standardized};
use crate::Result;
use crate::linalg::{Matrix, Number, add_columns, axpy, gram, picked, simd, sum, take_roots};

#[derive(Clone, Debug)]
pub struct Moments {
    pub weight: f64,
    /// The outcome comes last, here and in `cross`.
    pub mean: Vec<f64>,
    /// Weighted sums of products about the means, in the leading rows and columns.
    pub cross: Matrix,
}

impl Moments {
    /// The moments of the given rows, which are not all of zero weight.
    pub fn new(x: &Dense, y: &[f64], weights: &[f64], rows: Picked) -> Self {
        let (cols, landmarks) = (x.cols(), landmarks(rows, weights));
        let mut mean = x.rough_means(&landmarks);
        mean.push(landmarks.iter().map(|&(i, share)| share * y[i]).sum());
        // A last column of ones gives the sums that correct the rough means.
        let mut cross = gram((rows.len(), cols + 2), x.by_rows(), |start, panel| {
            let mut roots = vec![0.0; panel.nrows()];
            simd!(rows.map(weights, start, &mut roots, |_, weight| weight));
            take_roots(&mut roots);
            let fill = Fill { rows, start, roots: &roots, y, mean: &mean };
            with_lines!(x, line => match x.by_rows() {
                true => fill.by_rows(line, panel),
                false => fill.by_columns(line, panel),
            });
        });
        let weight = cross[(cols + 1, cols + 1)];
        let shift: Vec<f64> = cross.col(cols + 1)[..=cols].iter().map(|sum| sum / weight).collect();
        add_outer(&mut cross, -weight, &shift);
        axpy(1.0, &shift, &mut mean);
        Self { weight, mean, cross }
    }

    /// As [`Self::new`], for any storage.
    pub fn of_rows(x: &Design, y: &[f64], weights: &[f64], rows: &[usize]) -> Result<Self> {
        let mut x = match x {
            Design::Dense(x) => return Ok(Self::new(x, y, weights, Picked::These(rows))),
            Design::Sparse(x) => x.subset(rows, &(0..x.cols()).collect::<Vec<_>>()),
        };
        x.push(picked(y, rows).into_iter().enumerate());
        let (x, weights) = (Design::Sparse(x), picked(weights, rows));
        let design = Standardized::new(&x, Projection::new(&weights, true, None))?;
        let (mut cross, weight) = (design.gram()?, sum(&weights));
        let Scaling { centre, sd, .. } = &design.scaling;
        for (column, own) in cross.columns_mut().zip(sd) {
            column.iter_mut().zip(sd).for_each(|(x, sd)| *x *= weight * own * sd);
        }
        Ok(Self { weight, mean: centre.clone(), cross })
    }

    /// The moments of several samples together: the sums within them, and between their means.
    pub fn pooled(parts: &[&Self]) -> Self {
        let (first, weight) = (parts[0], parts.iter().map(|part| part.weight).sum::<f64>());
        let order = first.mean.len();
        let mut gaps = Matrix::from_fn(order, parts.len(), |j, k| parts[k].mean[j] - first.mean[j]);
        let mut mean = vec![0.0; order];
        add_columns(parts.len(), |k| (parts[k].weight / weight, gaps.col(k)), &mut mean);
        gaps.columns_mut().for_each(|gap| axpy(-1.0, &mean, gap));
        axpy(1.0, &first.mean, &mut mean);
        let mut cross = Matrix::zeros(order, order);
        for (j, column) in cross.columns_mut().enumerate() {
            add_columns(parts.len(), |k| (1.0, parts[k].cross.col(j)), column);
            add_columns(parts.len(), |k| (parts[k].weight * gaps[(j, k)], gaps.col(k)), column);
        }
        Self { weight, mean, cross }
    }
}

/// Writes a panel of the centred columns, the centred outcome and ones, each row times its root.
struct Fill<'a> {
    rows: Picked<'a>,
    start: usize,
    roots: &'a [f64],
    y: &'a [f64],
    mean: &'a [f64],
}

impl Fill<'_> {
    fn by_rows<'a, T: Number>(self, line: impl Fn(usize) -> &'a [T], panel: ArrayViewMut2<f64>) {
        let (y_mean, mean) = self.mean.split_last().expect("the outcome has a mean");
        let outs = panel.into_slice().expect("it is row-major").chunks_exact_mut(mean.len() + 2);
        simd!(for ((out, &root), k) in outs.zip(self.roots).zip(self.start..) {
            let (i, (out, last)) = (self.rows.row(k), out.split_at_mut(mean.len()));
            centre(line(i), mean, root, out);
            last.copy_from_slice(&[root * (self.y[i] - y_mean), root]);
        });
    }

    fn by_columns<'a, T: Number>(
        self,
        line: impl Fn(usize) -> &'a [T],
        mut panel: ArrayViewMut2<f64>,
    ) {
        let Self { rows, start, y, mean, .. } = self;
        simd!(for (j, out) in panel.columns_mut().into_iter().enumerate() {
            let out = out.into_slice().expect("it is column-major");
            let roots = &self.roots[..out.len()];
            match mean.get(j) {
                Some(centre) if j + 1 < mean.len() => {
                    rows.map(line(j), start, out, |k, x| roots[k] * (x.double() - centre));
                }
                Some(centre) => rows.map(y, start, out, |k, y| roots[k] * (y - centre)),
                None => out.copy_from_slice(roots),
            }
        });
    }
}

/// Fixed steps spare short rows the set-up of a long vectorised loop.
#[inline(always)]
fn centre(x: &[impl Number], mean: &[f64], root: f64, out: &mut [f64]) {
    let ((x, x_rest), (mean, mean_rest)) = (x.as_chunks::<8>(), mean.as_chunks::<8>());
    let (out, out_rest) = out.as_chunks_mut::<8>();
    for (out, (x, mean)) in out.iter_mut().zip(x.iter().zip(mean)) {
        *out = std::array::from_fn(|l| root * (x[l].double() - mean[l]));
        std::hint::black_box(());
    }
    for (out, (x, mean)) in out_rest.iter_mut().zip(x_rest.iter().zip(mean_rest)) {
        *out = root * (x.double() - mean);
    }
}

fn add_outer(cross: &mut Matrix, weight: f64, v: &[f64]) {
    for (j, x) in v.iter().enumerate() {
        axpy(weight * x, v, &mut cross.col_mut(j)[..v.len()]);
    }
}
