//! Arguments of the wrong kind, which rustc itself reports.

use tilewright::prelude::*;

graph!(
    fn expand_dims_of_a_scalar(_x: Tensor![f32, 3]) {
        let _ = 5.0.expand_dims(0);
    }

    fn expand_dims_at_a_tensor(x: Tensor![f32, 3, 4], axis: Tensor![i64]) {
        let _ = x.expand_dims(axis);
    }

    fn dtype_of_a_scalar(_x: Tensor![f32, 3]) {
        let _ = dtype(5.0);
    }

    fn same_type_shape_of_a_scalar_and_a_tensor(x: Tensor![f32, 3, 4]) {
        let _ = same_type_shape(5.0, x);
    }

    fn same_type_shape_of_a_tensor_and_a_scalar(x: Tensor![f32, 3, 4]) {
        let _ = same_type_shape(x, 5.0);
    }

    fn element_types_before_shapes(x: Tensor![f32, 3, 4], y: Tensor![i32, 3, 3]) {
        let _ = same_type_shape(x, y);
    }

    fn same_shape_other_type(x: Tensor![f32, 3, 4], y: Tensor![i32, 3, 4]) {
        let _ = same_type_shape(x, y);
    }

    fn is_subclass_of_a_value(x: Tensor![f32, 3, 4]) {
        let _ = is_subclass(x, Float);
    }

    fn is_subclass_to_a_value(_x: Tensor![f32, 3]) {
        let _ = is_subclass(f32, 5.0);
    }

    fn is_instance_of_no_type(_x: Tensor![f32, 3]) {
        let _ = is_instance(5.0, ());
    }

    fn is_instance_of_a_list(x: Tensor![f32, 3, 4]) {
        let _ = is_instance([x], Float);
    }

    fn reshape_of_a_scalar(_x: Tensor![f32, 3]) {
        let _ = 5.0.reshape([1]);
    }

    fn reshape_to_a_tensor(x: Tensor![f32, 3, 4], shape: Tensor![i64, 2]) {
        let _ = x.reshape(shape);
    }

    fn reshape_to_a_float(x: Tensor![f32, 3, 4]) {
        let _ = x.reshape([2, 3.0, 2]);
    }

    fn sum_along_a_tensor(x: Tensor![f32, 3, 4], axis: Tensor![i64]) {
        let _ = x.sum(axis);
    }

    fn stride_of_a_float(x: Tensor![f32, 1, 4, 8, 8]) {
        let _ = x.max_pool2d(2, 2.0, 0);
    }

    fn padding_of_a_float(x: Tensor![f32, 3, 4]) {
        let _ = x.pad(1.0, 0.0);
    }

    fn epsilon_of_a_tensor(x: Tensor![f32, 4]) {
        let _ = x.rms_norm(x, x);
    }

    fn constant_of_a_tensor(x: Tensor![f32, 3, 4]) {
        let _ = constant(x);
    }

    fn tensor_as_flag(x: Tensor![bool]) {
        let _ = nn::dropout(x.cast::<f32>(), 0.5, x);
    }

    fn tensor_indexed_as_a_list(x: Tensor![f32, 3, 4]) {
        let _ = x[0];
    }

    fn float_and_type_compared(_x: Tensor![f32, 3]) {
let _ = 1.0 < f32;
}
);

fn main() {}
