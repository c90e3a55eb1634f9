package server

import (
	"strings"

	"github.com/stockshard/stockshard/internal/admission"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// classes gives each call of StockService its priority. All others are Control.
var classes = map[string]admission.Class{
	pb.StockService_Confirm_FullMethodName:          admission.Finish,
	pb.StockService_Cancel_FullMethodName:           admission.Finish,
	pb.StockService_Extend_FullMethodName:           admission.Finish,
	pb.StockService_ReturnTickets_FullMethodName:    admission.Finish,
	pb.StockService_Reserve_FullMethodName:          admission.Purchase,
	pb.StockService_Submit_FullMethodName:           admission.Purchase,
	pb.StockService_GetAvailability_FullMethodName:  admission.Cached,
	pb.StockService_GetReservation_FullMethodName:   admission.Lookup,
	pb.StockService_ListReservations_FullMethodName: admission.Lookup,
}

// shortName turns /stockshard.v1.StockService/Reserve into Reserve.
func shortName(fullMethod string) string {
	return fullMethod[strings.LastIndexByte(fullMethod, '/')+1:]
}

// isOurs tells our services from health and reflection.
func isOurs(fullMethod string) bool { return strings.HasPrefix(fullMethod, "/stockshard.") }
