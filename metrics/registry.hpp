#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "metrics/append_list.hpp"
#include "metrics/link_labels.hpp"
#include "metrics/report.hpp"
#include "metrics/series.hpp"

namespace holdfast::metrics {

/// The counters of one thread. Recording never waits for a scrape, and allocates only for a new series.
class Shard {
 public:
  explicit Shard(LinkLabels& labels) : labels_(labels) {}

  /// `configured` says that the operator, not a client, chose the name of the link.
  void record(std::string_view link, bool configured, const AttemptReport& report);
  /// `code` is the error code, or empty.
  void record_request(std::string_view api, int status, std::string_view code);

 private:
  friend class Registry;

  LinkSeries& series_for(const LinkLabel& label);

  LinkLabels& labels_;
  AppendList<LinkSeries> series_;
  LinkSeries& linkless_ = series_.append("");
  std::vector<LinkSeries*> by_label_;
};

/// Both methods may be called from any thread.
class Registry {
 public:
  /// The shard lives as long as the registry.
  Shard& add_shard();
  /// The sum of the shards, in Prometheus's text format.
  [[nodiscard]] std::string render() const;

 private:
  LinkLabels labels_;
  AppendList<Shard> shards_;
  std::mutex adding_;
};

}  // namespace holdfast::metrics
