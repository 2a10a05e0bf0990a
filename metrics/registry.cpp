#include "metrics/registry.hpp"

#include <limits>
#include <map>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "core/json/writer.hpp"

namespace holdfast::metrics {
namespace {

using LabelSet = std::vector<prometheus::ClientMetric::Label>;

struct Total {
  std::array<std::uint64_t, kMaxBounds + 1> buckets{};
  double sum = 0;
};

/// One byte that is not UTF-8 makes Prometheus drop the whole scrape. The serializer escapes only quotes,
/// backslashes and line feeds.
std::string label_text(std::string_view bytes) {
  Buffer escaped;
  json::escape_to(escaped, bytes);
  std::string text = json::String(escaped.view()).str();
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return text;
}

/// To Prometheus an empty label is no label, so those are left out.
LabelSet labels_of(const Family& family, std::string_view link, const Series& series) {
  LabelSet labels;
  if (!link.empty()) labels.push_back({"link", label_text(link)});
  for (std::size_t i = 0; i < kMaxLabels; ++i) {
    if (family.labels[i].empty() || series.labels[i].empty()) continue;
    labels.push_back({std::string(family.labels[i]), label_text(series.labels[i])});
  }
  return labels;
}

void add_to(Total& total, const Series& series) {
  for (std::size_t i = 0; i < total.buckets.size(); ++i) total.buckets[i] += series.buckets[i];
  total.sum += series.sum;
}

prometheus::ClientMetric::Histogram histogram_of(std::span<const double> bounds, const Total& total) {
  prometheus::ClientMetric::Histogram histogram{.sample_sum = total.sum};
  for (std::size_t i = 0; i <= bounds.size(); ++i) {
    histogram.sample_count += total.buckets[i];
    histogram.bucket.push_back(
        {histogram.sample_count, i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
  return histogram;
}

prometheus::MetricFamily exposed(const Family& family, const std::map<LabelSet, Total>& totals) {
  const bool counter = family.bounds.empty();
  prometheus::MetricFamily result{
      .name = std::string(family.name),
      .help = std::string(family.help),
      .type = counter ? prometheus::MetricType::Counter : prometheus::MetricType::Histogram};
  for (const auto& [labels, total] : totals) {
    prometheus::ClientMetric& metric = result.metric.emplace_back();
    metric.label = labels;
    if (counter) {
      metric.counter.value = static_cast<double>(total.buckets[0]);
    } else {
      metric.histogram = histogram_of(family.bounds, total);
    }
  }
  return result;
}

}  // namespace

Shard& Registry::add_shard() {
  const std::scoped_lock lock(adding_);
  return shards_.append(labels_);
}

std::string Registry::render() const {
  std::vector<prometheus::MetricFamily> families;
  for (std::size_t index = 0; index < kFamilies.size(); ++index) {
    const Family& family = kFamilies[index];
    std::map<LabelSet, Total> totals;
    const auto add_link = [&](const LinkSeries& link) {
      link.family(index).for_each(
          [&](const Series& series) { add_to(totals[labels_of(family, link.link(), series)], series); });
    };
    shards_.for_each([&](const Shard& shard) { shard.series_.for_each(add_link); });
    families.push_back(exposed(family, totals));
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace holdfast::metrics
