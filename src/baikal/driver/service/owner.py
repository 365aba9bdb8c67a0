"""All that a context does by itself when its work is submitted, faults, prints, or has been waited for."""

from baikal.driver.calls.host_calls import HostCalls
from baikal.driver.calls.pools import SpareBlocks
from baikal.driver.calls.services import Services
from baikal.driver.scheduling.scheduler import Scheduler
from baikal.driver.scheduling.work import Action, Chain, HostFunction, Owner, Work
from baikal.driver.vm.memory import Memory
from baikal.driver.vm.migration import Migration


class ContextOwner(Owner):
    """A context, as the scheduler and the streams see it. Through it they call the layers above them."""

    def __init__(
        self,
        scheduler: Scheduler,
        memory: Memory,
        migration: Migration,
        spare_blocks: SpareBlocks,
        services: Services,
        host_calls: HostCalls,
    ) -> None:
        super().__init__(memory)
        self._scheduler, self._migration, self._spare_blocks = scheduler, migration, spare_blocks
        self._services, self._host_calls = services, host_calls
        self._pager, self._card_frames = memory.pager, memory.card_frames
        self._clearing = Chain(self, is_housekeeping=True)

    def before_work(self, work: Work) -> None:
        if self._card_frames:
            self._card_frames.clear_ahead_of(work, lambda fill: self._scheduler.submit(self._clearing, fill))
        self._migration.before_work(work)

    def after_wait(self) -> None:
        self._migration.let_host_in(work_goes_on=self.pending > 0)
        self._spare_blocks.trim_to_thresholds()

    def serve_page_faults(self) -> bool:
        return self._migration.serve_faults()

    def collect_output(self) -> None:
        self._services.collect_output()

    def call_host(self, function: HostFunction, returned: Action) -> None:
        """The function may use managed memory, and a graph's next node may be on the device already, waiting for it."""

        def go_on() -> None:
            self._pager.show_device()
            returned()

        self._migration.let_host_in(work_goes_on=self.pending > 0)
        self._host_calls.add(function, self.error, go_on)
