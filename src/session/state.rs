//! Reading, writing and saving what a session keeps between runs.

use super::{Session, check, keep, resume, sources::AsGiven};
use crate::{
    error::Error,
    weights::{
        Weights,
        checkpoint::{self, Checkpoint},
        metadata::LEFT_OUT,
    },
};
use std::{collections::HashMap, path::Path};
use tilewright_ir::{DType, HostTensor, Role};

impl Session {
    /// The present value of a parameter, a buffer, a tensor of state or a kept input.
    ///
    /// # Errors
    /// [`Error::UnknownName`] if the graph has no such parameter, and [`Error::HostMemory`] if the
    /// system refuses the memory.
    pub fn parameter(&self, name: &str) -> Result<HostTensor, Error> {
        let values = self.read(self.position_of(name)?)?;
        match self.sizes.lowering.kept.iter().zip(&self.held).find(|it| it.0.input == name) {
            Some((kept, shape)) => keep::without_room(kept, values, shape),
            None => Ok(values),
        }
    }

    /// Gives a parameter new values, without lowering again. Those of a kept input may have any
    /// length up to its room, and the next run goes on from there.
    ///
    /// # Errors
    /// [`Error::UnknownName`] if the graph has no such parameter, [`Error::Weights`] if the values
    /// have another type or shape, and [`Error::Setting`] for a learning rate or loss scale out of range.
    pub fn set_parameter(
        &mut self,
        name: &str,
        values: impl Into<HostTensor>,
    ) -> Result<(), Error> {
        let (position, values) = (self.position_of(name)?, values.into());
        let (all, shape) = (&self.sizes.lowering.kept, values.shape().to_vec());
        let kept = all.iter().position(|it| it.input == name && keep::fits(it, &shape));
        let values = kept.map_or(Ok(values.clone()), |at| keep::with_room(&all[at], &values))?;
        let graph = &self.lowered.graph;
        check::tensor(name, &graph[graph.parameters()[position].node], &values)
            .map_err(|mismatch| Error::Weights(vec![*mismatch]))?;
        check::setting(self.learning_rate.as_ref(), name, &values)?;
        self.write(position, values)?;
        self.as_given.remove(&position);
        if let Some(at) = kept {
            self.held[at] = shape;
        }
        Ok(())
    }

    /// Sets the learning rate for the runs to come, without lowering again. A schedule and the
    /// groups go on multiplying it.
    ///
    /// # Errors
    /// [`Error::NoOptimizer`] if the session does not train, and [`Error::Setting`] if the rate is
    /// negative or NaN, or would make a step past the range of `f32`.
    pub fn set_learning_rate(&mut self, learning_rate: f64) -> Result<(), Error> {
        let rate = self.learning_rate.as_ref().ok_or(Error::NoOptimizer)?;
        rate.check(learning_rate)?;
        let position = self.position_of(&rate.name)?;
        match self.lowered.graph[self.lowered.declared()[position].node].dtype {
            DType::F64 => self.write(position, learning_rate.into()),
            _ => self.write(position, (learning_rate as f32).into()),
        }
    }

    /// Puts the graph's state back to what it started as. Parameters and buffers stay as they are,
    /// and so do an optimizer and the random numbers.
    ///
    /// # Errors
    /// [`Error::HostMemory`] if the system refuses the memory.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.write_all(self.first_state.clone())?;
        self.held = self.sizes.first_held();
        Ok(())
    }

    /// What [`save`](Self::save) would write, in memory: to build another session from.
    ///
    /// # Errors
    /// [`Error::HostMemory`] if the system refuses the memory.
    pub fn weights(&self) -> Result<Weights, Error> {
        Ok(Weights::of(self.state(&HashMap::new())?))
    }

    /// The bytes of this computer's memory that hold the parameters which no run changes, in every
    /// form that the session keeps them in. Forks share them. The tiles of literal mode do not count.
    pub fn weight_bytes(&self) -> usize {
        self.runner.weight_bytes()
    }

    /// Writes a checkpoint: a safetensors file of the parameters, the optimizer's settings and state, and the
    /// state of the random numbers. It replaces any file at the path in one step. That file keeps
    /// its owner and permissions, a read-only one is refused, and a symbolic link is followed.
    ///
    /// # Errors
    /// [`Error::Io`] if it cannot be written. The old file is then as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        checkpoint::write(path, &self.state(&HashMap::new())?).map_err(Error::io(path))
    }

    /// As [`save`](Self::save), but leaves out each parameter that came from
    /// [`weights`](super::SessionBuilder::weights), is not trained or updated, and was not set since.
    /// Of a frozen model with [adapters](crate::nn::Lora), it writes those and their optimizer's state.
    /// To go on, [`resume`](super::SessionBuilder::resume) from it with the same `weights`.
    ///
    /// # Errors
    /// Those of [`save`](Self::save).
    pub fn save_changes(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (path, mut state) = (path.as_ref(), self.state(&self.as_given)?);
        state.settings.insert(LEFT_OUT.into(), self.as_given.len() as f64);
        for (&position, fingerprint) in &self.as_given {
            let name = &self.lowered.declared()[position].name;
            state.settings.extend(fingerprint.map(|it| it.setting(name)));
        }
        checkpoint::write(path, &state).map_err(Error::io(path))
    }

    /// Makes the next batch the first of a step, whose sums start from nothing.
    pub(super) fn restart_sums(&mut self) -> Result<(), Error> {
        let first_sums = self.lowered.first_sums()?;
        self.write_all((self.lowered.lasting..).zip(first_sums))
    }

    fn state(&self, left_out: &AsGiven) -> Result<Checkpoint, Error> {
        let mut state = self.idle_state.clone();
        state.settings.retain(|key, _| !key.starts_with(LEFT_OUT));
        for (position, parameter) in self.lowered.declared().iter().enumerate() {
            if parameter.role == Role::State || left_out.contains_key(&position) {
                continue;
            }
            state.tensors.insert(parameter.name.clone(), Ok(self.read(position)?));
        }
        state.settings.extend(resume::saved(&self.sizes.lowering.transform, &self.lowered.graph)?);
        Ok(state)
    }

    fn read(&self, position: usize) -> Result<HostTensor, Error> {
        self.threads.run(|| Ok(self.runner.read(position)?))
    }

    fn write(&mut self, position: usize, values: HostTensor) -> Result<(), Error> {
        self.threads.run(|| Ok(self.runner.write(position, values)?))
    }

    fn write_all(
        &mut self,
        all: impl IntoIterator<Item = (usize, HostTensor)>,
    ) -> Result<(), Error> {
        all.into_iter().try_for_each(|(position, values)| self.write(position, values))
    }

    fn position_of(&self, name: &str) -> Result<usize, Error> {
        let names = || self.lowered.declared().iter().map(|parameter| parameter.name.as_str());
        names().position(|known| known == name).ok_or_else(|| Error::unknown_name(name, names()))
    }
}
