// The hard case for instrumentation: small functions, virtual calls, recursion and pointer chasing.
// Build it with `g++ -O2 -g`. Its argument is the number of rounds.
#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <unordered_map>
#include <vector>

struct Expression {
  virtual ~Expression() = default;
  virtual double value(double x) const = 0;
};

struct Variable : Expression {
  double value(double x) const override { return x; }
};

struct Constant : Expression {
  explicit Constant(double number) : number(number) {}
  double value(double) const override { return number; }
  double number;
};

struct Pair : Expression {
  std::unique_ptr<Expression> left, right;
};

struct Mean : Pair {
  double value(double x) const override { return (left->value(x) + right->value(x)) / 2; }
};

struct Product : Pair {
  double value(double x) const override { return left->value(x) * right->value(x); }
};

static std::mt19937 engine;

static std::unique_ptr<Expression> grow(int depth) {
  if (!depth && engine() % 2) return std::make_unique<Variable>();
  if (!depth) return std::make_unique<Constant>(engine() % 100 / 100.0);
  std::unique_ptr<Pair> pair;
  if (engine() % 4) pair = std::make_unique<Mean>();
  else pair = std::make_unique<Product>();
  pair->left = grow(depth - 1);
  pair->right = grow(depth - 1);
  return pair;
}

static double integrate(const Expression &expression, int steps) {
  double sum = 0;
  for (int step = 0; step < steps; step++) sum += expression.value((step + 0.5) / steps);
  return sum / steps;
}

struct Vertex {
  std::vector<Vertex *> neighbours;
  int seen = -1;
};

static long reach(Vertex *start, int round) {
  std::list<Vertex *> waiting{start};
  long count = 0;
  for (; !waiting.empty(); waiting.pop_front(), count++)
    for (Vertex *next : waiting.front()->neighbours)
      if (next->seen != round) next->seen = round, waiting.push_back(next);
  return count;
}

static long tally(int count) {
  std::map<unsigned, int> ordered;
  std::unordered_map<unsigned, int> hashed;
  for (int at = 0; at < count; at++) {
    unsigned key = engine() % (count / 4);
    ordered[key]++;
    hashed[key] += at % 3;
  }
  long sum = 0;
  for (const auto &[key, times] : ordered) sum += times * hashed.at(key);
  return sum;
}

int main(int argc, char **argv) {
  std::unique_ptr<Expression> expression = grow(12);
  std::vector<std::unique_ptr<Vertex>> graph(200000);
  for (auto &vertex : graph) vertex = std::make_unique<Vertex>();
  for (auto &vertex : graph)
    for (int edge = 0; edge < 4; edge++) vertex->neighbours.push_back(graph[engine() % graph.size()].get());
  double area = 0;
  long total = 0;
  for (int round = 0, rounds = argc > 1 ? std::atoi(argv[1]) : 100; round < rounds; round++) {
    area += integrate(*expression, 500);
    total += reach(graph[round % graph.size()].get(), round) + tally(100000);
  }
  std::printf("%.6f %ld\n", area, total);
}
