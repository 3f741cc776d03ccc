#include "proxy/authoring/rehearsal.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <limits>

#include "proxy/authoring/props.hpp"
#include "proxy/gateway/gateway.hpp"
#include "proxy/http/service.hpp"
#include "proxy/io/counted.hpp"
#include "proxy/io/random.hpp"

namespace holdfast::authoring {
namespace {

using namespace std::chrono_literals;
using http::endpoint_at;
using http::Service;
using Kind = Scenario::Kind;

constexpr std::string_view loopback = "127.0.0.1:0";
constexpr std::string_view sample_header = "Drill-Sample";
constexpr std::int64_t newest_revision = std::numeric_limits<std::int64_t>::max();

/// Bound but not listening, so that it refuses connections and no other program can take it.
class ClosedPort {
 public:
  ClosedPort()
      : socket_(io::open_socket(AF_INET)),
        address_(io::bind_to(socket_, io::Address::parse_listen(loopback), "cannot take a port")) {}
  [[nodiscard]] formats::Endpoint endpoint() const { return endpoint_at(address_); }

 private:
  io::Descriptor socket_;
  io::Address address_;
};

io::Task<> reply(http::Exchange& exchange, std::string_view body, int status = 200,
                 std::string_view type = "application/json") {
  return exchange.respond({status, fmt::format("Content-Type: {}\r\n", type), std::string(body)});
}

class Rehearsal {
 public:
  Rehearsal(const std::string& rules_file, const std::vector<Sample>& samples,
            const Scenario& scenario)
      : samples_(samples),
        scenario_(scenario),
        observed_(samples.size()),
        shared_(settings(rules_file), reloader_, problems_) {
    if (!problems_.empty()) throw std::runtime_error(problems_.sorted().front().to_string());
    const Instant confirmed =
        io::now() + (scenario.kind == Kind::snapshot_too_old ? -24h * 365 * 100 : 0h);
    http::Origin evaluator;
    evaluator.url = endpoint_at(evaluator_.address()).url;
    if (shared_.snapshots)
      shared_.snapshots->active.set(std::make_shared<snapshot::Active>(
          snapshot::Active{newest_revision, "drill", confirmed, evaluator, nullptr}));
  }

  std::vector<Observed> run() && {
    evidence::Sink sink({.file = props_.file("evidence.jsonl")});
    store::Store store(shared_.store, sink, shared_.catalog->get()->rules->needs_store());
    gateway::Gateway gateway(shared_, sink, store, 0);
    Service proxy(loopback, [&](http::Exchange& exchange) { return gateway.serve(exchange); });
    loop_.run_task(call_all(proxy));
    return std::move(observed_);
  }

 private:
  [[nodiscard]] gateway::Settings settings(const std::string& rules_file) const {
    const Kind kind = scenario_.kind;
    const bool is_down = kind == Kind::down || kind == Kind::circuit_open ||
                         kind == Kind::snapshot_denies || kind == Kind::snapshot_too_old;
    gateway::Settings settings = props_.settings();
    settings.upstream.endpoint = endpoint_at(upstream_.address());
    settings.pdp.endpoint = is_down ? closed_.endpoint() : endpoint_at(pdp_.address());
    if (kind == Kind::silent) settings.pdp.attempt_timeout = 100ms;
    if (kind == Kind::overloaded) settings.pdp.max_in_flight = 0;
    if (kind == Kind::circuit_open) settings.pdp.breaker = {.minimum_calls = 1, .open_for = 1h};
    settings.rules_file = {rules_file, {"--rules"}};
    // Nothing that the rules name is ever called or opened.
    settings.amend_rules = [records = kind == Kind::input_down
                                          ? closed_.endpoint()
                                          : endpoint_at(records_.address())](rules::Rules& rules) {
      for (rules::Operation& operation : rules.operations) {
        for (rules::Input& input : operation.inputs) input.endpoint = records;
        operation.execution.reconcile.reset();
      }
    };
    return settings;
  }

  io::Task<> as_pdp(http::Exchange& exchange) {
    if (scenario_.kind == Kind::silent) {
      co_await exchange.waiter().pause_until(io::now() + 1s);
    } else if (scenario_.kind != Kind::hangs_up) {
      co_await reply(exchange, scenario_.body, scenario_.status, scenario_.type);
    }
  }

  io::Task<> as_evaluator(http::Exchange& exchange) const {
    return reply(
        exchange,
        fmt::format(R"({{"result":{},"provenance":{{"bundles":{{"drill":{{"revision":"{}"}}}}}}}})",
                    scenario_.kind != Kind::snapshot_denies, newest_revision));
  }

  io::Task<> as_upstream(http::Exchange& exchange) {
    Observed& observed =
        observed_.at(text::to_number<std::size_t>(exchange.head()[sample_header]).value_or(0));
    ++observed.upstream_calls;
    observed.authority = exchange.head()["holdfast-authority"];
    return reply(exchange, "{}");
  }

  io::Task<> call_all(Service& proxy) {
    constexpr int at_once = 64;
    for (Service* service : {&pdp_, &records_, &evaluator_, &upstream_, &proxy}) service->start();
    http::Origin origin;
    origin.url = endpoint_at(proxy.address()).url;
    io::Waiter waiter;
    if (scenario_.kind == Kind::circuit_open) open_circuits();
    for (int caller = 0; caller < at_once; ++caller) io::spawn(call_some(origin, waiter.waker()));
    while (callers_ > 0) co_await waiter.until(Instant::max());
  }

  void open_circuits() const {
    const rules::CannotDetermine failure(rules::cause::unreachable, rules::Fault::passing);
    for (const auto& state : shared_.catalog->get()->states)
      pdp::Circuit::Pass(state->circuit, io::now()).settle(&failure, io::now());
  }

  io::Task<> call_some(http::Origin origin, io::Waker when_done) {
    const io::Counted counted(callers_);
    io::Waiter waiter;
    for (std::size_t index = 0; (index = next_sample_++) < samples_.size();) {
      const Sample& sample = samples_[index];
      if (sample.method.empty()) continue;
      const std::string headers =
          fmt::format("X-API-Key: {}\r\nIdempotency-Key: {}\r\nPrefer: respond-async\r\n{}: {}\r\n",
                      props_.api_key(), io::random_id(), sample_header, index);
      const http::Call call{sample.method, sample.target, headers,
                            sample.body,   mebibyte,      sample.content_type};
      http::Client client(origin);
      const Instant deadline = io::now() + 1min;
      const http::Fetched fetched = co_await client.fetch(call, waiter, deadline);
      if (const auto* answered = std::get_if<http::Reply>(&fetched))
        note(*answered, observed_[index]);
    }
    when_done.wake();
  }

  static void note(const http::Reply& answered, Observed& observed) {
    const json::Value body = json::parse_or_absent(answered.body);
    observed.status = answered.head.status;
    observed.disposition = answered.head.status == 200 ? "executed" : body["disposition"].text;
    observed.cause =
        body[answered.head.status / 100 == 4 && !body["result"].is_set() ? "detail" : "cause"].text;
  }

  const std::vector<Sample>& samples_;
  const Scenario& scenario_;
  std::vector<Observed> observed_;
  std::size_t next_sample_ = 0;
  std::size_t callers_ = 0;

  Props props_;
  io::Loop loop_;
  ClosedPort closed_;
  Service pdp_{loopback, [this](http::Exchange& exchange) { return as_pdp(exchange); }};
  Service records_{loopback, [](http::Exchange& exchange) { return reply(exchange, "{}"); }};
  Service evaluator_{"unix:" + props_.file("opa").path.string(),
                     [this](http::Exchange& exchange) { return as_evaluator(exchange); }};
  Service upstream_{loopback, [this](http::Exchange& exchange) { return as_upstream(exchange); }};
  io::Reloader reloader_;
  formats::Problems problems_;
  gateway::Shared shared_;
};

}  // namespace

std::vector<Observed> rehearse(const std::string& rules_file, const std::vector<Sample>& samples,
                               const Scenario& scenario) {
  return Rehearsal(rules_file, samples, scenario).run();
}

}  // namespace holdfast::authoring
