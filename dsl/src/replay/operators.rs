//! The rule of each method, by name.

use super::{
    arguments::{Few, Step, Stop, int, rule, tensor},
    expressions::with_element,
    numbers::{function_of, settings},
    state::{Replay, Site},
    value::Value,
};
use crate::language::ElementType;
use tilewright_ir::{
    DType, attempt, each,
    primitive::Padding,
    rules::{self, DimOp, Poly, Shape},
};

const BOOL: ElementType = ElementType::Known(DType::Bool);
const INDEX: ElementType = ElementType::Known(DType::I64);
const ONE: &Value = &Value::integer(1);

impl Replay {
    /// A method of `operands[0]`. `element` is the type in its turbofish.
    pub const fn method(
        &mut self,
        site: Site,
        name: &str,
        element: ElementType,
        operands: &[Value],
    ) -> Value {
        let step = match (operands, name.as_bytes()) {
            ([Value::Tensor(..), ..], _) => self.tensor_method(name, element, operands),
            ([Value::Unknown, ..], _) => Err(Stop::Deferred),
            ([Value::Float(_), ..], b"sqrt" | b"log" | b"pow") => Ok(function_of(operands)),
            ([a @ Value::Integer(..), b], b"min") => Ok(self.on_integers(a, DimOp::Min, b)),
            ([a @ Value::Integer(..), b], b"max") => Ok(self.on_integers(a, DimOp::Max, b)),
            ([list, slices], b"slice") => self.slice_list(list, slices),
            _ => Err(Stop::Unsupported),
        };
        self.conclude(site, name, &step, operands)
    }

    pub(super) const fn conclude(
        &mut self,
        site: Site,
        name: &str,
        step: &Step,
        operands: &[Value],
    ) -> Value {
        match step {
            Ok(value) => *value,
            Err(Stop::Deferred) => self.defer(),
            Err(Stop::Refuted(fault)) => self.refute(site, name, fault, operands),
            Err(Stop::Misfit(number, dtype)) => {
                if self.refutes(site, name) {
                    number.write_misfit(&mut self.message, *dtype);
                    self.write_operands(site, operands, false);
                }
                Value::Unknown
            }
            Err(Stop::Unsupported) => self.unsupported(site, "an operator", name),
        }
    }

    const fn slice_list(&mut self, list: &Value, slices: &Value) -> Step {
        let (len, cuts) = (self.length(list), attempt!(self.cuts(slices)));
        let positions = rule!(rules::slice_list(&mut self.judge, &len, cuts.as_slice()));
        Ok(self.taken(list, positions))
    }

    /// Methods whose result is not simply a tensor of the receiver's element type.
    pub(super) const fn tensor_method(
        &mut self,
        name: &str,
        named: ElementType,
        operands: &[Value],
    ) -> Step {
        let [receiver @ Value::Tensor(element, x), arguments @ ..] = operands else {
            return Err(Stop::Deferred);
        };
        Ok(match (name.as_bytes(), arguments) {
            (
                b"abs" | b"sign" | b"square" | b"floor" | b"ceil" | b"round" | b"sqrt" | b"rsqrt"
                | b"recip" | b"exp" | b"expm1" | b"log" | b"log1p" | b"sin" | b"cos" | b"tan"
                | b"asin" | b"acos" | b"atan" | b"sinh" | b"cosh" | b"tanh" | b"asinh" | b"acosh"
                | b"atanh" | b"erf" | b"relu" | b"sigmoid" | b"gelu" | b"gelu_tanh" | b"silu"
                | b"softplus" | b"mish" | b"hard_sigmoid" | b"hard_swish" | b"stop_gradient"
                | b"named" | b"label",
                _,
            ) => *receiver,
            (b"dropout", _) => {
                attempt!(settings(arguments));
                *receiver
            }
            (b"cast", _) => Value::Tensor(named, *x),
            (b"is_nan" | b"is_infinite", _) => Value::Tensor(BOOL, *x),
            (b"pow" | b"maximum" | b"minimum" | b"clip" | b"clamp" | b"leaky_relu" | b"elu", _) => {
                attempt!(self.elementwise(operands))
            }
            (b"eq" | b"ne" | b"lt" | b"le" | b"gt" | b"ge", _) => {
                with_element(attempt!(self.elementwise(operands)), BOOL)
            }
            (b"select", _) => {
                let shape = attempt!(self.broadcast(operands));
                Value::Tensor(attempt!(self.common_type(named, arguments)), shape)
            }
            (b"pad", [paddings, fill]) => {
                if let Value::Tensor(_, fill) = fill {
                    rule!(rules::fill(fill));
                }
                let paddings = attempt!(self.around(x, paddings));
                let shape = rule!(rules::pad(&mut self.judge, x, paddings.as_slice()));
                Value::Tensor(attempt!(self.give_type(*element, &[*fill])), shape)
            }
            (b"argmax" | b"argmin" | b"argmax_keepdims" | b"argmin_keepdims", [axis]) => {
                let keeps = name.len() > "argmax".len();
                Value::Tensor(
                    INDEX,
                    rule!(rules::arg_reduce(&mut self.judge, x, attempt!(int(axis)), keeps)),
                )
            }
            (b"argsort", [axis]) => {
                rule!(rules::axis(attempt!(int(axis)), x.rank));
                Value::Tensor(INDEX, *x)
            }
            (b"top_k", [count, axis]) => {
                let (count, axis) = (&count.as_poly(), attempt!(int(axis)));
                let kept = rule!(rules::top_k(&mut self.judge, x, count, axis));
                self.tuple(&[Value::Tensor(*element, kept), Value::Tensor(INDEX, kept)])
            }
            (b"one_hot", [classes, axis]) => {
                let (classes, axis) = (&classes.as_poly(), attempt!(int(axis)));
                Value::Tensor(BOOL, rule!(rules::one_hot(&mut self.judge, x, classes, axis)))
            }
            (b"split", [parts, axis]) => {
                let part =
                    rule!(rules::split(&mut self.judge, x, &parts.as_poly(), attempt!(int(axis))));
                self.repeat(Value::Tensor(*element, part), *parts)
            }
            (b"dtype", _) => Value::element(*element),
            (b"dim", [axis]) => {
                Value::size(x.dims[rule!(rules::axis(attempt!(int(axis)), x.rank))])
            }
            (b"shape", _) => self.dims_as_list(x.as_slice()),
            (name, _) => Value::Tensor(*element, attempt!(self.shape_of(name, x, arguments))),
        })
    }

    const fn shape_of(&mut self, name: &[u8], x: &Shape, arguments: &[Value]) -> Step<Shape> {
        Ok(match (name, arguments) {
            (b"matmul", [other]) | (b"matmul_with_bias", [other, _]) => {
                rule!(rules::matmul(&mut self.judge, x, attempt!(tensor(other))))
            }
            (b"attention", [keys, values, mask]) => {
                let mask = match *mask {
                    Value::Optional(_, present) if present.is(0) => None,
                    Value::Optional(mask, _) => Some(*attempt!(tensor(self.get(mask)))),
                    _ => Some(*attempt!(tensor(mask))),
                };
                let operands = [x, attempt!(tensor(keys)), attempt!(tensor(values))];
                rule!(rules::attention(&mut self.judge, operands, mask.as_ref()))
            }
            (b"rotary", [cos, sin]) => {
                let operands = [x, attempt!(tensor(cos)), attempt!(tensor(sin))];
                rule!(rules::rotary(&mut self.judge, operands))
            }
            (b"same_type_shape", [other]) => {
                rule!(rules::same_shape(&mut self.judge, x, attempt!(tensor(other))))
            }

            (b"softmax" | b"log_softmax" | b"cumsum" | b"flip", [axis]) => {
                rule!(rules::axis(attempt!(int(axis)), x.rank));
                *x
            }
            (
                b"sum" | b"prod" | b"mean" | b"var" | b"max" | b"min" | b"any" | b"all"
                | b"log_sum_exp",
                [axes],
            ) => {
                rule!(rules::reduce(x, attempt!(self.axes(axes, x.rank)).as_slice(), false))
            }
            (
                b"sum_keepdims"
                | b"prod_keepdims"
                | b"mean_keepdims"
                | b"var_keepdims"
                | b"max_keepdims"
                | b"min_keepdims"
                | b"any_keepdims"
                | b"all_keepdims"
                | b"log_sum_exp_keepdims",
                [axes],
            ) => rule!(rules::reduce(x, attempt!(self.axes(axes, x.rank)).as_slice(), true)),

            (b"reshape", [shape]) => {
                let target = attempt!(self.dims(shape, 1));
                let result = rule!(rules::reshape(&mut self.judge, x, &target));
                rule!(rules::keeps_symbol_order(x, &result));
                result
            }
            (b"broadcast_to", [shape]) => {
                let target = attempt!(self.dims(shape, 1));
                rule!(rules::broadcast_to(&mut self.judge, x, &target))
            }
            (b"flatten", [first]) => rule!(rules::flatten(x, attempt!(int(first)))),
            (b"expand_dims", [axis]) => rule!(rules::expand_dims(x, attempt!(int(axis)))),
            (b"squeeze", [axis]) => rule!(rules::squeeze(&mut self.judge, x, attempt!(int(axis)))),
            (b"transpose", [a, b]) => {
                rule!(rules::transpose(x, attempt!(int(a)), attempt!(int(b))))
            }
            (b"permute", [order]) => {
                rule!(rules::permute(x, attempt!(self.axes(order, x.rank)).as_slice()))
            }
            (b"slice", [slices]) => {
                let cuts = attempt!(self.cuts(slices));
                rule!(rules::slice(&mut self.judge, x, cuts.as_slice(), true))
            }
            (b"pad_edge" | b"pad_reflect" | b"pad_wrap", [paddings]) => {
                let paddings = attempt!(self.around(x, paddings));
                rule!(rules::extend(&mut self.judge, x, paddings.as_slice()))
            }
            (b"tile", [repeats]) => {
                let repeats = attempt!(self.dims(repeats, x.rank));
                rule!(rules::tile(&mut self.judge, x, &repeats))
            }
            (b"resize_nearest" | b"resize_linear" | b"resize_cubic", [lengths]) => {
                let lengths = attempt!(self.dims(lengths, 0));
                rule!(rules::resize(&mut self.judge, x, &lengths))
            }
            (b"tril" | b"triu", _) => {
                rule!(rules::rank_at_least(x, 2));
                *x
            }

            (b"gather", [indices, axis]) => {
                rule!(rules::gather(x, attempt!(tensor(indices)), attempt!(int(axis))))
            }
            (b"gather_elements", [indices, axis]) => {
                rule!(rules::gather_elements(
                    &mut self.judge,
                    x,
                    attempt!(tensor(indices)),
                    attempt!(int(axis))
                ))
            }
            (b"read_slice", [position, len, axis]) => {
                let operands = [x, attempt!(tensor(position))];
                rule!(rules::read_slice(
                    &mut self.judge,
                    operands,
                    &len.as_poly(),
                    attempt!(int(axis))
                ))
            }
            (b"write_slice", [position, part, axis]) => {
                let operands = [x, attempt!(tensor(position)), attempt!(tensor(part))];
                rule!(rules::write_slice(&mut self.judge, operands, attempt!(int(axis))))
            }
            (b"scatter" | b"scatter_add", [indices, updates, axis]) => {
                let operands = [x, attempt!(tensor(indices)), attempt!(tensor(updates))];
                rule!(rules::scatter(&mut self.judge, operands, attempt!(int(axis))))
            }

            (b"layer_norm" | b"rms_norm", [vectors @ .., epsilon]) => {
                attempt!(settings(&[*epsilon]));
                attempt!(self.with_vectors(x, vectors, -1))
            }
            (b"batch_norm" | b"instance_norm", [vectors @ .., epsilon]) => {
                attempt!(settings(&[*epsilon]));
                attempt!(self.with_channel_vectors(x, vectors))
            }
            (b"batch_norm_training", [vectors @ .., epsilon, momentum]) => {
                attempt!(settings(&[*epsilon, *momentum]));
                // Validation checks that the statistics are parameters, and that the batch has any.
                self.judge.deferred = true;
                attempt!(self.with_vectors(x, vectors, 1))
            }
            (b"cross_entropy", [labels]) => {
                let samples = rule!(rules::reduce(x, &[-1], false));
                rule!(rules::same_shape(&mut self.judge, &samples, attempt!(tensor(labels))));
                Shape::SCALAR
            }
            (b"mean_squared_error", [target]) => {
                rule!(rules::same_shape(&mut self.judge, x, attempt!(tensor(target))));
                Shape::SCALAR
            }
            (b"group_norm", [vectors @ .., groups, epsilon]) => {
                attempt!(settings(&[*epsilon]));
                attempt!(self.with_channel_vectors(x, vectors));
                rule!(rules::channel_groups(&mut self.judge, x, &groups.as_poly()))
            }

            (b"conv1d" | b"conv2d" | b"conv3d", [weight, stride, padding]) => {
                attempt!(self.conv(
                    x,
                    weight,
                    spatial_digit(name),
                    [stride, padding, ONE],
                    None,
                    ONE
                ))
            }
            (b"conv2d_with_bias", [weight, stride, padding, _]) => {
                attempt!(self.conv(x, weight, Some(2), [stride, padding, ONE], None, ONE))
            }
            (b"conv", [weight, stride, padding, dilation, groups]) => {
                attempt!(self.conv(x, weight, None, [stride, padding, dilation], None, groups))
            }
            (
                b"conv_transpose1d" | b"conv_transpose2d" | b"conv_transpose3d",
                [weight, stride, padding],
            ) => {
                let extra = Some(&Value::integer(0));
                attempt!(self.conv(
                    x,
                    weight,
                    spatial_digit(name),
                    [stride, padding, ONE],
                    extra,
                    ONE
                ))
            }
            (b"conv_transpose", [weight, stride, padding, extra, dilation, groups]) => {
                attempt!(self.conv(
                    x,
                    weight,
                    None,
                    [stride, padding, dilation],
                    Some(extra),
                    groups
                ))
            }
            (
                b"max_pool1d" | b"max_pool2d" | b"max_pool3d" | b"avg_pool1d" | b"avg_pool2d"
                | b"avg_pool3d",
                [size, stride, padding],
            ) => {
                let spatial = rule!(rules::spatial_axes(x, spatial_digit(name)));
                let sizes = attempt!(self.dims(size, spatial));
                let windows =
                    attempt!(self.windows(sizes.as_slice(), spatial, [stride, padding, ONE]));
                rule!(rules::pool(&mut self.judge, x, windows.split_at(spatial).0))
            }
            _ => return Err(Stop::Unsupported),
        })
    }

    /// The padding of every axis of `x`.
    const fn around(&mut self, x: &Shape, paddings: &Value) -> Step<Few<Padding<Poly>>> {
        let sides = attempt!(self.paddings(paddings, x.rank));
        let mut items = [Padding { before: Poly::ZERO, after: Poly::ZERO, between: Poly::ZERO }; _];
        each!(i in 0, sides.len => { (items[i].before, items[i].after) = sides.items[i]; });
        Ok(Few { items, len: sides.len })
    }

    const fn with_channel_vectors(&mut self, x: &Shape, vectors: &[Value]) -> Step<Shape> {
        rule!(rules::rank_at_least(x, 2));
        self.with_vectors(x, vectors, 1)
    }

    const fn with_vectors(&mut self, x: &Shape, vectors: &[Value], axis: i64) -> Step<Shape> {
        each!(i in 0, vectors.len() => {
            rule!(rules::vectors_along(&mut self.judge, x, &[attempt!(tensor(&vectors[i]))], axis));
        });
        Ok(*x)
    }

    /// A convolution, which is transposed if it has an output padding.
    const fn conv(
        &mut self,
        x: &Shape,
        weight: &Value,
        spatial: Option<usize>,
        sliding: [&Value; 3],
        output_padding: Option<&Value>,
        groups: &Value,
    ) -> Step<Shape> {
        let (spatial, weight) = (rule!(rules::spatial_axes(x, spatial)), attempt!(tensor(weight)));
        rule!(rules::kernel_rank(x, weight));
        let windows = attempt!(self.windows(weight.as_slice().split_at(2).1, spatial, sliding));
        let (windows, groups) = (windows.split_at(spatial).0, &groups.as_poly());
        let Some(extra) = output_padding else {
            return Ok(rule!(rules::conv(&mut self.judge, [x, weight], windows, groups)));
        };
        let extra = attempt!(self.dims(extra, spatial));
        rule!(rules::one_per_spatial_axis(extra.rank, spatial));
        Ok(rule!(rules::conv_transpose(
            &mut self.judge,
            [x, weight],
            windows,
            extra.as_slice(),
            groups
        )))
    }
}

/// The 2 of `conv2d`.
const fn spatial_digit(name: &[u8]) -> Option<usize> {
    Some((name[name.len() - 2] - b'0') as usize)
}

#[cfg(test)]
mod tests;
