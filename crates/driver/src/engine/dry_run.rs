//! An engine that builds and allocates like another but runs nothing, to measure the host's cost.

use super::*;

pub struct DryRun(pub &'static dyn Engine);

/// A stream, event or graph for which everything has already happened.
struct Done;

impl Engine for DryRun {
    fn devices(&self) -> &[DeviceInfo] {
        self.0.devices()
    }

    fn status(&self, device: DeviceIndex) -> Result<()> {
        self.0.status(device)
    }

    fn free_memory(&self, device: DeviceIndex) -> Result<u64> {
        self.0.free_memory(device)
    }

    fn now(&self, device: DeviceIndex) -> Result<u64> {
        self.0.now(device)
    }

    fn can_access_peer(&self, device: DeviceIndex, peer: DeviceIndex) -> bool {
        self.0.can_access_peer(device, peer)
    }

    fn allocate(
        &self,
        device: DeviceIndex,
        kind: MemoryKind,
        size: usize,
        align: usize,
    ) -> Result<Box<dyn EngineMemory>> {
        self.0.allocate(device, kind, size, align)
    }

    fn dialect(&self) -> Dialect {
        self.0.dialect()
    }

    fn build(
        &self,
        device: DeviceIndex,
        program: &Program,
        options: &BuildOptions,
    ) -> Result<Vec<Arc<dyn KernelFunction>>> {
        self.0.build(device, program, options)
    }

    fn stream(&self, _: DeviceIndex, _: Priority) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Done))
    }

    fn event(&self, _: DeviceIndex, _: Timestamps) -> Result<Arc<dyn EngineEvent>> {
        Ok(Arc::new(Done))
    }

    fn graph(&self, _: DeviceIndex, _: &[Node]) -> Result<Box<dyn Graph>> {
        Ok(Box::new(Done))
    }
}

impl Stream for Done {
    unsafe fn launch(&mut self, _: &Launch) -> Result<()> {
        Ok(())
    }

    unsafe fn transfer(&mut self, _: &Transfer) -> Result<()> {
        Ok(())
    }

    unsafe fn replay(&mut self, _: &dyn Graph) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self, _: &dyn EngineEvent) -> Result<()> {
        Ok(())
    }

    fn begin(&mut self, _: &dyn EngineEvent) -> Result<()> {
        Ok(())
    }

    fn record(&mut self, _: &dyn EngineEvent) -> Result<()> {
        Ok(())
    }
}

impl EngineEvent for Done {
    fn passed(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self, _: Option<Duration>) -> Result<bool> {
        Ok(true)
    }

    fn span(&self) -> Result<TimeSpan> {
        Ok(TimeSpan::default())
    }
}

impl Graph for Done {
    fn update(&mut self, _: usize, _: &Launch) -> Result<()> {
        Ok(())
    }
}
