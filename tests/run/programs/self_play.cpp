// Learns four-in-a-row by self-play. Two actor threads play with a TorchScript policy and fill a
// replay buffer, on which a learner thread trains, first with SGD and then with Adam.

#include <torch/script.h>
#include <torch/torch.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <iostream>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "programs.h"
#include "timing.h"

namespace self_play {
namespace {

constexpr int kSide = 7;
constexpr int kCells = kSide * kSide;
constexpr int kWidth = 384;
constexpr int kBatchSize = 192;
constexpr int kStepsPerSnapshot = 25;
constexpr std::size_t kLeastPositions = 4'000;
constexpr std::size_t kMostPositions = 20'000;

/// 1 for the player to move, -1 for the opponent, and 0 for an empty cell.
using Board = std::array<float, kCells>;

struct Position {
  Board board;
  std::int64_t move;
  float outcome;
};

class ReplayBuffer {
 public:
  void add(const std::vector<Position>& game) {
    const std::scoped_lock lock(mutex_);
    positions_.insert(positions_.end(), game.begin(), game.end());
    while (positions_.size() > kMostPositions) {
      positions_.pop_front();
    }
    grown_.notify_one();
  }

  void wait_until_filled() {
    std::unique_lock lock(mutex_);
    grown_.wait(lock, [this] { return positions_.size() >= kLeastPositions; });
  }

  /// The boards, the moves and the outcomes.
  std::array<torch::Tensor, 3> sample() {
    std::vector<float> boards;
    std::vector<std::int64_t> moves;
    std::vector<float> outcomes;
    const std::scoped_lock lock(mutex_);
    for (int row = 0; row < kBatchSize; ++row) {
      const Position& position = positions_[random_() % positions_.size()];
      boards.insert(boards.end(), position.board.begin(), position.board.end());
      moves.push_back(position.move);
      outcomes.push_back(position.outcome);
    }
    return {torch::tensor(boards).view({kBatchSize, kCells}), torch::tensor(moves),
            torch::tensor(outcomes)};
  }

 private:
  std::mutex mutex_;
  std::condition_variable grown_;
  std::deque<Position> positions_;
  std::mt19937 random_{std::random_device()()};
};

struct Network : torch::nn::Module {
  torch::nn::Linear first = register_module("first", torch::nn::Linear(kCells, kWidth));
  torch::nn::Linear second = register_module("second", torch::nn::Linear(kWidth, kWidth));
  torch::nn::Linear policy = register_module("policy", torch::nn::Linear(kWidth, kCells));
  torch::nn::Linear value = register_module("value", torch::nn::Linear(kWidth, 1));

  std::array<torch::Tensor, 2> forward(const torch::Tensor& boards) {
    const torch::Tensor features = second(first(boards).relu()).relu();
    return {policy(features), value(features).tanh().squeeze(1)};
  }
};

/// The weights that the learner last gave to the actors.
class Snapshot {
 public:
  explicit Snapshot(const Network& network) { update(network); }

  void update(const Network& network) {
    const std::scoped_lock lock(mutex_);
    weights_.clear();
    for (const torch::Tensor& parameter : network.parameters()) {
      weights_.push_back(parameter.detach().clone());
    }
  }

  std::vector<torch::Tensor> weights() {
    const std::scoped_lock lock(mutex_);
    return weights_;
  }

 private:
  std::mutex mutex_;
  std::vector<torch::Tensor> weights_;
};

// Linear layers call addmm and this calls addmv, so counts tell the learner from the actors.
constexpr const char* kPolicy = R"(
def forward(self, board: Tensor, weights: List[Tensor]) -> Tensor:
    features = torch.addmv(weights[1], weights[0], board).relu()
    features = torch.addmv(weights[3], weights[2], features).relu()
    scores = torch.addmv(weights[5], weights[4], features)
    return scores.masked_fill(board != 0, -1e9).softmax(0)
)";

int stones_beyond(const Board& board, int cell, int dx, int dy) {
  int stones = 0;
  int x = cell % kSide + dx;
  int y = cell / kSide + dy;
  for (; x >= 0 && x < kSide && y >= 0 && y < kSide && board[y * kSide + x] > 0; x += dx, y += dy) {
    ++stones;
  }
  return stones;
}

bool is_winning_move(const Board& board, int cell) {
  const auto wins_along = [&](int dx, int dy) {
    return stones_beyond(board, cell, dx, dy) + stones_beyond(board, cell, -dx, -dy) >= 3;
  };
  return wins_along(1, 0) || wins_along(0, 1) || wins_along(1, 1) || wins_along(1, -1);
}

std::vector<Position> play_game(torch::jit::Module& policy,
                                const std::vector<torch::Tensor>& weights, std::mt19937& random) {
  std::vector<Position> game;
  Board board{};
  bool is_won = false;
  while (!is_won && game.size() < kCells) {
    const torch::Tensor odds =
        policy.forward({torch::from_blob(board.data(), {kCells}), weights}).toTensor();
    const auto* first = odds.const_data_ptr<float>();
    const int move = std::discrete_distribution<int>(first, first + kCells)(random);
    game.push_back({board, move, 0});
    is_won = is_winning_move(board, move);
    board[move] = 1;
    for (float& stone : board) {
      stone = -stone;
    }
  }
  float outcome = is_won ? 1 : 0;
  for (std::size_t turn = game.size(); turn-- > 0; outcome = -outcome) {
    game[turn].outcome = outcome;
  }
  return game;
}

void act(Snapshot& snapshot, ReplayBuffer& buffer, const std::atomic<bool>& is_done) {
  at::init_num_threads();
  torch::jit::Module policy("Policy");
  policy.define(kPolicy);
  std::mt19937 random{std::random_device()()};
  const c10::InferenceMode inference;
  while (!is_done) {
    buffer.add(play_game(policy, snapshot.weights(), random));
  }
}

void learn(Network& network, Snapshot& snapshot, ReplayBuffer& buffer, int steps,
           TrainingTimes& times) {
  at::init_num_threads();
  std::unique_ptr<torch::optim::Optimizer> optimizer = std::make_unique<torch::optim::SGD>(
      network.parameters(), torch::optim::SGDOptions(1e-2).momentum(0.9));
  buffer.wait_until_filled();
  times.end_setup();

  for (int step = 1; step <= steps; ++step) {
    const auto [boards, moves, outcomes] = buffer.sample();
    times.end_other_work();
    const auto [scores, values] = network.forward(boards);
    const torch::Tensor loss =
        torch::cross_entropy_loss(scores, moves) + torch::mse_loss(values, outcomes);
    times.end_phase("forward");
    optimizer->zero_grad();
    times.end_phase("optimizer");
    loss.backward();
    times.end_phase("backward");
    optimizer->step();
    times.end_phase("optimizer");
    if (step == steps / 10) {
      optimizer = std::make_unique<torch::optim::Adam>(network.parameters(), 1e-4);
    }
    if (step % kStepsPerSnapshot == 0) {
      snapshot.update(network);
    }
    times.end_step();
  }
}

}  // namespace

void run(int steps) {
  TrainingTimes times;
  torch::manual_seed(0);
  Network network;
  Snapshot snapshot(network);
  ReplayBuffer buffer;
  std::atomic<bool> is_done = false;
  std::thread first_actor([&] { act(snapshot, buffer, is_done); });
  std::thread second_actor([&] { act(snapshot, buffer, is_done); });
  std::thread learner([&] { learn(network, snapshot, buffer, steps, times); });
  learner.join();
  is_done = true;
  first_actor.join();
  second_actor.join();

  nlohmann::json truth = times.summary();
  truth["operators"] = {
      {"aten::addmm", 4 * steps}, {"aten::cross_entropy_loss", steps}, {"aten::mse_loss", steps}};
  std::cout << truth << '\n';
}

}  // namespace self_play
