#include "gst/memory/pinned_pool.h"

#include <atomic>
#include <utility>

#include "gst/messages.h"

namespace cudah264::gst {
namespace {

// Shared by a pool and its blocks, which may outlive it.
struct Budget {
  DeviceHandle device;
  size_t limit_bytes = 0;
  std::atomic<size_t> pinned_bytes = 0;
};

struct Block {
  std::shared_ptr<Budget> budget;
  std::unique_ptr<void, decltype(&cudah264_pinned_free)> data;
  size_t bytes = 0;
};

struct GstCudaH264PinnedPool {
  GstVideoBufferPool parent;
  std::shared_ptr<Budget>* budget;
};

struct GstCudaH264PinnedPoolClass {
  GstVideoBufferPoolClass parent_class;
};

G_DEFINE_TYPE(GstCudaH264PinnedPool, pinned_pool, GST_TYPE_VIDEO_BUFFER_POOL)

std::shared_ptr<Budget>*& budget_of(gpointer pool) {
  return static_cast<GstCudaH264PinnedPool*>(pool)->budget;
}

GQuark block_quark() {
  static const GQuark quark = g_quark_from_static_string("cudah264-pinned-block");
  return quark;
}

void free_block(gpointer pointer) {
  const std::unique_ptr<Block> block(static_cast<Block*>(pointer));
  block->budget->pinned_bytes -= block->bytes;
}

// The parent class has laid the frame out and added its meta; only the memory changes.
void pin(GstBuffer* buffer, const std::shared_ptr<Budget>& budget) {
  GstMemory* ordinary = gst_buffer_peek_memory(buffer, 0);
  if (gst_memory_is_type(ordinary, GST_ALLOCATOR_SYSMEM) == FALSE) return;
  const size_t bytes = ordinary->maxsize;
  if (budget->pinned_bytes + bytes > budget->limit_bytes) return;

  void* data = nullptr;
  check(cudah264_pinned_allocate(budget->device.get(), bytes, &data));
  decltype(Block::data) owned(data, cudah264_pinned_free);
  auto* block = new Block{budget, std::move(owned), bytes};
  budget->pinned_bytes += bytes;
  GstMemory* memory = gst_memory_new_wrapped(static_cast<GstMemoryFlags>(0), block->data.get(), bytes,
                                             ordinary->offset, ordinary->size, block, free_block);
  gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), block_quark(), block, nullptr);
  gst_buffer_replace_all_memory(buffer, memory);
}

GstFlowReturn alloc_buffer(GstBufferPool* pool, GstBuffer** buffer, GstBufferPoolAcquireParams* params) {
  const GstFlowReturn flow =
      GST_BUFFER_POOL_CLASS(pinned_pool_parent_class)->alloc_buffer(pool, buffer, params);
  if (flow != GST_FLOW_OK) return flow;
  try {
    pin(*buffer, *budget_of(pool));
  } catch (const std::exception& error) {
    GST_WARNING_OBJECT(pool, "a frame stays in ordinary memory: %s", error.what());
  }
  return GST_FLOW_OK;
}

void finalize(GObject* pool) {
  delete budget_of(pool);
  G_OBJECT_CLASS(pinned_pool_parent_class)->finalize(pool);
}

void pinned_pool_class_init(GstCudaH264PinnedPoolClass* pool_class) {
  G_OBJECT_CLASS(pool_class)->finalize = finalize;
  GST_BUFFER_POOL_CLASS(pool_class)->alloc_buffer = alloc_buffer;
}

void pinned_pool_init(GstCudaH264PinnedPool* /*pool*/) {}

}  // namespace

Owned<GstBufferPool> new_pinned_pool(DeviceHandle device, size_t budget_bytes) {
  Owned<GstBufferPool> pool =
      own(GST_BUFFER_POOL(gst_object_ref_sink(g_object_new(pinned_pool_get_type(), nullptr))));
  budget_of(pool.get()) = new std::shared_ptr<Budget>(new Budget{std::move(device), budget_bytes});
  return pool;
}

bool is_pinned_in(GstBuffer* buffer, const cudah264_device& device) {
  if (gst_buffer_n_memory(buffer) != 1) return false;
  GstMemory* memory = gst_buffer_peek_memory(buffer, 0);
  if (memory->parent != nullptr) memory = memory->parent;
  const auto* block =
      static_cast<const Block*>(gst_mini_object_get_qdata(GST_MINI_OBJECT(memory), block_quark()));
  return block != nullptr && block->budget->device.get() == &device;
}

}  // namespace cudah264::gst
