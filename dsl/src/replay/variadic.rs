//! Operators that take a list of any length.

use super::{
    arguments::{Step, Stop, int, rule, tensor},
    operators::MethodCall,
    state::{Replay, Site},
    value::Value,
};
use crate::language::ElementType;
use tilewright_ir::{
    attempt, each,
    rules::{self, Einsum, MAX_RANK, Poly},
};

impl Replay {
    const fn count_of(&self, list: &Value) -> Step<usize> {
        Ok(attempt!(int(&Value::size(self.length(list)))) as usize)
    }

    pub(crate) const fn split_with_sizes(
        &mut self,
        call: &MethodCall,
        sizes: &Value,
        axis: i64,
    ) -> Step {
        let Some(parts) = self.reserve(attempt!(self.count_of(sizes))) else {
            return Err(Stop::Deferred);
        };
        let mut total = Poly::ZERO;
        each!(i in 0, parts.len => {
            let size = self.item_at(sizes, &Poly::size(i)).as_poly();
            let part = rule!(rules::part(&mut self.judge, call.shape, &size, axis));
            self.set_item(parts, i, Value::Tensor(call.element, part));
            total = total.add(&size);
        });
        rule!(rules::covered(&mut self.judge, call.shape, &total, axis));
        Ok(Value::List(parts))
    }

    /// `sizes` is a list of pairs of a name and a size.
    pub(crate) const fn rearrange(
        &mut self,
        call: &MethodCall,
        pattern: &Value,
        sizes: &Value,
    ) -> Step {
        let (Value::Text(pattern), Value::List(pairs)) = (pattern, sizes) else {
            return Err(Stop::Deferred);
        };
        rule!(rules::rank(pairs.len));
        let mut sizes = [("", Poly::ZERO); MAX_RANK];
        each!(i in 0, pairs.len => {
            let Value::Tuple(pair) = self.item(*pairs, i) else { return Err(Stop::Deferred) };
            let [Value::Text(name), size] = self.items(pair) else { return Err(Stop::Deferred) };
            sizes[i] = (*name, size.as_poly());
        });
        let sizes = sizes.split_at(pairs.len).0;
        let plan = rule!(rules::rearrange(&mut self.judge, call.shape, pattern, sizes));
        Ok(Value::Tensor(call.element, plan.shape))
    }

    /// A call of `nn::einsum`.
    pub(crate) const fn einsum(&mut self, site: Site, arguments: &[Value]) -> Value {
        let step = match arguments {
            [Value::Text(equation), operands] => self.summed(equation, operands),
            _ => Err(Stop::Deferred),
        };
        self.conclude(site, "einsum", &step, arguments)
    }

    const fn summed(&mut self, equation: &str, operands: &Value) -> Step {
        let count = attempt!(self.count_of(operands));
        let (mut rule, mut element) = (rule!(Einsum::new(equation, count)), ElementType::Inferred);
        each!(i in 0, count => {
            let operand = self.item_at(operands, &Poly::size(i));
            rule!(rule.operand(&mut self.judge, attempt!(tensor(&operand))));
            if let Value::Tensor(own, _) = operand
                && element.is_inferred()
            {
                element = own;
            }
        });
        Ok(Value::Tensor(element, rule!(rule.result()).1))
    }
}
